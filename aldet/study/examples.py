"""The highest and lowest scored images of the last scoring, with what the model saw in them."""

from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from aldet.acquisition.pooled import CONFIDENT
from aldet.acquisition.strategies import UTILITIES, Strategy, Utility, find_strategy
from aldet.acquisition.utilities import binary_bald
from aldet.datasets import pixels
from aldet.detectors.predict import evidence_of
from aldet.records.boxes import Floats, Ints
from aldet.records.evidence import Evidence, Need, Request
from aldet.records.files import load, save
from aldet.records.results import Example, Examples
from aldet.study.folder import Offer, Study
from aldet.study.score import scoring_model

AT_EACH_END = 3
PICTURE_SIZE = [480, 360]


def save_examples(study: Study, cycle: int, folder: Path) -> None:
    strategy = find_strategy(study.settings.utility, study.settings.aggregation)
    shown = cycle and strategy.utility.asks_model
    examples = _examples(study, cycle, strategy, folder) if shown else []
    save(folder / "examples.json", Examples(examples))


def _examples(study: Study, cycle: int, strategy: Strategy, folder: Path) -> list[Example]:
    offer = load(study.offer_file(cycle), Offer)
    ranked, scores = offer.images, dict(zip(offer.images, offer.scores, strict=True))
    highest, lowest = ranked[:AT_EACH_END], ranked[AT_EACH_END:][-AT_EACH_END:]
    images = study.images("pool").only(highest + lowest)
    # The same seed draws the same masks, so this is the evidence that the scores came from.
    model, seed = scoring_model(study, cycle), study.seed(cycle, "score")
    utility, settings = strategy.utility, study.settings.score

    def evidence_for(asking: Utility, needs: Need) -> list[Evidence]:
        passes = asking.passes_given(settings.samples, model.detector.dropout_in_one_pass)
        each = evidence_of(model, images, Request(needs, passes, seed))
        return [strategy.prepared(one, settings.min_cluster_size) for one in each]

    found = evidence_for(utility, utility.needs | Need.DETECTIONS)
    maps: list[Evidence | None] = [None] * len(found)
    if Need.OBJECTNESS in model.detector.gives:
        maps = [*evidence_for(UTILITIES["objectness_bald"], Need.OBJECTNESS)]

    examples = []
    for number, (image, evidence, seen) in enumerate(zip(images.images, found, maps, strict=True)):
        picture = Pillow.fromarray(pixels.load_image(images.root, image, PICTURE_SIZE))
        picture.save(folder / f"{number}.jpg", quality=88)
        heat = _heat(seen, picture.size) if seen else None
        if heat is not None:
            levels = np.uint8(255 * heat / np.maximum(heat.max(), 1e-12))
            Pillow.fromarray(levels).save(folder / f"{number}.png")
        boxes, classes, utilities = _objects(strategy, evidence)
        examples.append(
            Example(
                image.id,
                scores[image.id],
                highest=image.id in highest,
                picture=f"{number}.jpg",
                heat=None if heat is None else f"{number}.png",
                heat_max=0 if heat is None else float(heat.max()),
                boxes=(boxes.astype(float) * picture.width / image.width).round(1).tolist(),
                classes=[model.classes[index] for index in classes],
                utilities=None if utilities is None else utilities.round(4).tolist(),
                spreads=None
                if evidence.spreads is None
                else evidence.spreads[: len(boxes)].tolist(),
            )
        )
    return examples


def _objects(strategy: Strategy, evidence: Evidence) -> tuple[Floats, Ints, Floats | None]:
    """Boxes (N, 4), their classes and, if the strategy values each by itself, their utilities."""
    utility, found = strategy.utility, evidence.consensus or evidence.samples[0]
    boxes, classes = found.boxes, found.classes
    by_object = utility.needs & (Need.DETECTIONS | Need.CONSENSUS)
    if utility.pooled or utility.selector or not by_object:
        confident = max(1, np.count_nonzero(found.scores >= CONFIDENT))
        return boxes[:confident], classes[:confident], None
    if utility.sampled and not evidence.consensus:
        clusters = evidence.clusters
        boxes = clusters.mean(clusters.boxes)
        classes = clusters.mean(clusters.probabilities)[:, 1:].argmax(axis=1)
    values = [measure(evidence) for measure in utility.measures]
    per_box = [each for each in values if each.shape == classes.shape]
    return boxes, classes, np.mean(per_box, 0, float) if per_box else None


def _heat(evidence: Evidence, size: tuple[int, int]) -> Floats:
    """(height, width): the highest objectness BALD of any map at each place."""
    maps = [Pillow.fromarray(binary_bald(level).max(axis=0)) for level in evidence.objectness]
    resized = [np.asarray(each.resize(size, Pillow.Resampling.BILINEAR)) for each in maps]
    heat: Floats = np.max(resized, axis=0)
    return heat
