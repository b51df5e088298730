"""The highest and lowest scored images of the last scoring, with what the model saw in them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.acquisition.utilities import binary_bald
from aldet.datasets import pixels
from aldet.records.boxes import Floats
from aldet.records.evidence import Evidence, Need
from aldet.records.files import load, save
from aldet.records.results import Example, Examples
from aldet.study.folder import Scores, Study
from aldet.study.score import evidence_for, scoring_model

AT_EACH_END = 3
PICTURE_SIZE = [480, 360]


def save_examples(study: Study, cycle: int, folder: Path) -> None:
    strategy = find_strategy(study.settings.utility, study.settings.aggregation)
    examples = _examples(study, cycle, strategy, folder) if cycle and strategy.utility.needs else []
    save(folder / "examples.json", Examples(examples))


def _examples(study: Study, cycle: int, strategy: Strategy, folder: Path) -> list[Example]:
    scores = load(study.scores_file(cycle), Scores).scores
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    highest, lowest = ranked[:AT_EACH_END], ranked[AT_EACH_END:][-AT_EACH_END:]
    images = study.images("pool").only(highest + lowest)
    # The same seed draws the same masks, so this is the evidence that the scores came from.
    everything = replace(strategy.utility, needs=Need.DETECTIONS | Need.OBJECTNESS, sampled=True)
    detector, seed = scoring_model(study, cycle), study.seed(cycle, "score")
    found = evidence_for(everything, detector, images, study.settings.score, seed)

    examples = []
    for number, (image, evidence) in enumerate(zip(images.images, found, strict=True)):
        picture = Pillow.fromarray(pixels.load(images.root / image.file, PICTURE_SIZE))
        picture.save(folder / f"{number}.jpg", quality=88)
        heat = _heat(evidence, picture.size)
        levels = np.uint8(255 * heat / max(heat.max(), 1e-12))
        Pillow.fromarray(levels).save(folder / f"{number}.png")
        boxes, probabilities, utilities = _objects(strategy, evidence)
        examples.append(
            Example(
                image.id,
                scores[image.id],
                highest=image.id in highest,
                picture=f"{number}.jpg",
                heat=f"{number}.png",
                heat_max=float(heat.max()),
                boxes=(boxes * picture.width / image.width).round(1).tolist(),
                classes=[detector.class_names[i] for i in probabilities[:, 1:].argmax(axis=1)],
                utilities=None if utilities is None else utilities.round(4).tolist(),
            )
        )
    return examples


def _objects(strategy: Strategy, evidence: Evidence) -> tuple[Floats, Floats, Floats | None]:
    """Boxes (N, 4), class distributions (N, K) and, if the strategy values them, utilities."""
    if strategy.utility.sampled:
        clusters = evidence.clusters
        boxes, probabilities = clusters.mean(clusters.boxes), clusters.mean(clusters.probabilities)
    else:
        boxes, probabilities = evidence.samples[0].boxes, evidence.samples[0].probabilities
    values = [measure(evidence) for measure in strategy.utility.measures]
    per_box = [each for each in values if len(each) == len(boxes)]
    return boxes.astype(float), probabilities, np.mean(per_box, 0, float) if per_box else None


def _heat(evidence: Evidence, size: tuple[int, int]) -> Floats:
    """(height, width): the highest objectness BALD of any map at each place."""
    maps = [Pillow.fromarray(binary_bald(level).max(axis=0)) for level in evidence.objectness]
    resized = [np.asarray(each.resize(size, Pillow.Resampling.BILINEAR)) for each in maps]
    heat: Floats = np.max(resized, axis=0)
    return heat
