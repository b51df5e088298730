"""Scoring the pool. No label is within reach of this step."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from aldet.acquisition.selection import lots
from aldet.acquisition.strategies import Strategy, Utility, find_strategy
from aldet.records.errors import AldetError
from aldet.records.evidence import Evidence
from aldet.records.files import load, save
from aldet.records.images import ImageSet
from aldet.records.progress import track
from aldet.records.sections import ScoreSettings
from aldet.study.folder import Scores, Stop, Study, say

if TYPE_CHECKING:  # torch takes seconds to import, and random sampling needs none of it
    from aldet.detectors.base import Detector


def score(study: Study, cycle: int) -> None:
    if load(study.stop_file(cycle - 1), Stop).reason:
        save(study.scores_file(cycle), Scores({}, 0.0))
        return
    labelled = study.selection(cycle - 1).labelled
    pool = study.images("pool").without(labelled)
    strategy = find_strategy(study.settings.utility, study.settings.aggregation)
    scores = score_pool(study, cycle, strategy, pool, labelled)
    save(study.scores_file(cycle), scores)
    say(cycle, f"scored {len(pool):,} images by {strategy.name} in {scores.seconds:.1f} s")


def score_pool(
    study: Study, cycle: int, strategy: Strategy, pool: ImageSet, labelled: list[str]
) -> Scores:
    seed = study.seed(cycle, "score")
    if not strategy.utility.needs:
        return Scores(lots(pool.ids, seed), 0.0)
    detector = scoring_model(study, cycle)
    began = time.perf_counter()
    known, count = study.images("pool").only(labelled), study.batch_size(len(labelled))
    scores = score_images(strategy, detector, pool, known, count, study.settings.score, seed)
    return Scores(scores, time.perf_counter() - began)


def score_images(
    strategy: Strategy,
    detector: "Detector",
    pool: ImageSet,
    labelled: ImageSet,
    count: int,
    settings: ScoreSettings,
    seed: int,
) -> dict[str, float]:
    found = evidence_for(strategy.utility, detector, pool, settings, seed)
    wanted = strategy.utility.reads_labelled
    known = evidence_for(strategy.utility, detector, labelled, settings, seed) if wanted else ()
    scores = strategy.scores(track(found, "scoring", len(pool)), known, count)
    if len(faulty := np.flatnonzero(~np.isfinite(scores))):
        raise AldetError(
            f"The utility {strategy.utility_name} scored {pool.ids[faulty[0]]} as "
            f"{scores[faulty[0]]}. Make its function return finite values."
        )
    return dict(zip(pool.ids, scores, strict=True))


def scoring_model(study: Study, cycle: int) -> "Detector":
    """The previous cycle's model, or the pretrained one for the first batch."""
    from aldet.detectors.base import on_best_device
    from aldet.detectors.checkpoint import load_detector, load_weights
    from aldet.detectors.pretrained import start

    if cycle:
        return load_detector(study.model_file(cycle - 1))
    weights, seed = load_weights(study.built("pretrained.safetensors")), study.seed(0, "start")
    model, classes = study.design(), study.manifest.classes
    first, *peers = (start(model, classes, weights, seed + n) for n in range(model.members))
    first.peers.extend(peers)
    return on_best_device(first)


def evidence_for(
    utility: Utility, detector: "Detector", images: ImageSet, settings: ScoreSettings, seed: int
) -> Iterator[Evidence]:
    from aldet.detectors.inference import gather

    passes = utility.passes_given(settings.samples, detector.settings.detector)
    for evidence in gather(detector, images, utility.needs, passes, seed):
        yield replace(evidence, min_cluster_size=settings.min_cluster_size)
