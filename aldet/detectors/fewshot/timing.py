"""How long a round will take on this machine, from timing a little of each part."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from aldet.detectors.features import FeatureCache
from aldet.detectors.fewshot.objective import HeadObjective, new_head
from aldet.detectors.fewshot.prior import Prior, judged_images
from aldet.detectors.fewshot.settings import FewShotSettings
from aldet.detectors.fewshot.trunk import Trunk
from aldet.records.checkpoint import Checkpoint
from aldet.records.images import Image, ImageSet
from aldet.runtime.device import on_best_device
from aldet.training.job import TrainingJob

TIMED = 4  # runs of each part. The first also loads it, and the median passes over that.


def estimate_seconds(
    settings: FewShotSettings, start: Checkpoint, job: TrainingJob, pool: ImageSet
) -> float:
    """Of training, and of one pass over the pool. What is timed is stored, and so not wasted."""
    labelled, classes = job.images, job.labels.class_names
    trunk, prior = Trunk(settings, start), Prior(settings, start, classes)
    seconds = _unstored(trunk.cache, trunk.features, labelled) + _unstored(
        trunk.cache, trunk.features, pool
    )
    if prior.knows.any():
        seconds += _unstored(prior.cache, prior.detect, judged_images(labelled))
        seconds += _unstored(prior.cache, prior.detect, pool)
    if not len(labelled):
        return seconds

    objective = on_best_device(
        HeadObjective(new_head(settings, start, classes), settings, start, job)
    )
    inputs = next(objective.inputs([[0]]))
    one_image = _median([lambda: objective(inputs, np.random.default_rng(0), 0).backward()] * TIMED)
    trained: int = job.settings.steps(job.epoch_size or len(labelled)) * job.settings.batch
    if len(job.unlabelled):
        trained = 2 * trained + len(job.unlabelled)
    return seconds + one_image * (trained + len(pool))  # detecting takes about as long as a step


def _unstored(cache: FeatureCache, compute: Callable[..., object], images: ImageSet) -> float:
    missing: list[Image] = [image for image in images.images if not cache.has(image)]
    if len(missing) <= TIMED:
        return 0
    return len(missing) * _median([partial(compute, images.root, each) for each in missing[:TIMED]])


def _median(runs: list[Callable[[], object]]) -> float:
    seconds = []
    for run in runs:
        began = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds))
