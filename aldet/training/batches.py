"""Training batches: their order, their parts, their targets and their inputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.base import Body, Detector, Size, Target
from aldet.detectors.features import FeatureStore
from aldet.detectors.inputs import in_order, stream
from aldet.detectors.processes import Team
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.records.sections import TrainSettings

MEMORY_LIMIT = 4 * 2**30  # bytes of pixels that are kept between epochs


@dataclass(frozen=True)
class Part:
    """As much of a step's batch as one process takes at once."""

    images: list[int]
    number: int  # within the batch
    share: float  # of the batch's images


def plan(
    images: int, settings: TrainSettings, rng: np.random.Generator, effort: int | None = None
) -> list[list[int]]:
    """The images of every step. Each epoch is shuffled anew, and may end in a short batch.

    There are as many steps as `effort` images would get, if that is given.
    """
    per_epoch = math.ceil((effort or images) / settings.batch)
    starts = range(settings.batch, images, settings.batch)
    batches = (
        batch.tolist() for _ in count() for batch in np.split(rng.permutation(images), starts)
    )
    return list(islice(batches, max(settings.epochs * per_epoch, settings.min_steps)))


def parts_of(batch: list[int], settings: TrainSettings, team: Team) -> list[Part]:
    """This process's parts. Left without one, it still has to join the others' backward pass."""
    size = settings.part_size
    pieces = [batch[start : start + size] for start in range(0, len(batch), size)]
    parts = [Part(piece, n, len(piece) / len(batch)) for n, piece in enumerate(pieces)]
    return parts[team.rank :: team.size] or [Part(batch[:1], team.rank, 0.0)]


def target_of(
    detector: Detector, images: ImageSet, labels: Labels, index: int
) -> tuple[Size, Target]:
    """An image's size on the canvas, and its boxes and classes as torchvision takes them."""
    image, (boxes, classes) = images.images[index], labels.targets(index)
    height, width = detector.size_for(image.width, image.height)
    boxes = (boxes * ([width / image.width, height / image.height] * 2)).astype(np.float32)
    labelled = torch.from_numpy(classes.astype(np.int64) + 1)  # 0 is background
    return (height, width), {"boxes": torch.from_numpy(boxes), "labels": labelled}


def inputs(
    detector: Detector,
    images: ImageSet,
    parts: list[list[int]],
    settings: TrainSettings,
    features: Path | None,
) -> Iterator[Body | list[Tensor]]:
    """Each part's backbone maps where those cannot change, and else its pixels."""
    if features and settings.fixed_features:
        return FeatureStore(detector, features).bodies(images, parts)
    zoom = 2 if settings.augment.ssd else 1  # a crop is enlarged, so it needs the detail
    if 3 * zoom**2 * math.prod(detector.canvas) * len(images) * settings.processes > MEMORY_LIMIT:
        return stream(detector, images, parts, zoom)
    once = stream(detector, images, in_order(detector, len(images)), zoom)
    decoded = [image for batch in once for image in batch]
    return ([decoded[index] for index in part] for part in parts)
