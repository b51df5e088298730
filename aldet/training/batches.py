"""Training batches: their order, their targets and their backbone features."""

import math
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from aldet.datasets.pixels import fitted_size
from aldet.detectors.faster_rcnn import Detector, Size
from aldet.detectors.inputs import in_order, stream
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.records.progress import track
from aldet.records.sections import AugmentSettings, TrainSettings
from aldet.training.augment import augment

MEMORY_LIMIT = 4 * 2**30  # bytes of pixels or features that are kept between epochs


def plan(images: int, settings: TrainSettings, rng: np.random.Generator) -> list[list[int]]:
    """The images of every step. Each epoch is shuffled anew, and may end in a short batch."""
    per_epoch = math.ceil(images / settings.batch)
    starts = range(settings.batch, images, settings.batch)
    batches = (
        batch.tolist() for _ in count() for batch in np.split(rng.permutation(images), starts)
    )
    return list(islice(batches, max(settings.epochs * per_epoch, settings.min_steps)))


def targets(
    detector: Detector, images: ImageSet, labels: Labels
) -> tuple[list[Size], list[dict[str, Tensor]]]:
    """Each image's size on the canvas, and its boxes and classes as torchvision takes them."""
    sizes, found = [], []
    for index, image in enumerate(images.images):
        width, height = fitted_size(image.width, image.height, detector.settings.image_size)
        boxes, classes = labels.targets(index)
        boxes = boxes * ([width / image.width, height / image.height] * 2)
        sizes.append((height, width))
        found.append(
            {
                "boxes": torch.tensor(boxes, dtype=torch.float32, device=detector.device),
                "labels": torch.tensor(classes + 1, device=detector.device),  # 0 is background
            }
        )
    return sizes, found


def body_features(
    detector: Detector,
    images: ImageSet,
    batches: list[list[int]],
    settings: AugmentSettings,
    rng: np.random.Generator,
) -> Iterator[dict[str, Tensor]]:
    """The backbone's maps for each batch, computed once only if they cannot change."""
    learns = any(parameter.requires_grad for parameter in detector.backbone.body.parameters())
    if not learns and not settings.probability and _features_fit(detector, len(images)):
        yield from _remembered(detector, images, batches)
        return
    for batch in _pixels(detector, images, batches):
        on_device = (image.to(detector.device) for image in batch)
        yield detector.body_features([augment(image, settings, rng) for image in on_device])


def _pixels(
    detector: Detector, images: ImageSet, batches: list[list[int]]
) -> Iterator[list[Tensor]]:
    limit = detector.settings.image_size
    if 3 * math.prod(limit) * len(images) > MEMORY_LIMIT:
        return stream(images, batches, limit)
    once = stream(images, in_order(detector, len(images)), limit)
    decoded = [image for batch in once for image in batch]
    return ([decoded[index] for index in batch] for batch in batches)


def _features_fit(detector: Detector, images: int) -> bool:
    blank = detector.body_features([torch.zeros(3, 1, 1)])
    return images * sum(level.nbytes for level in blank.values()) <= MEMORY_LIMIT


def _remembered(
    detector: Detector, images: ImageSet, batches: list[list[int]]
) -> Iterator[dict[str, Tensor]]:
    order = in_order(detector, len(images))
    kept: dict[str, list[Tensor]] = {}
    once = stream(images, order, detector.settings.image_size)
    for batch in track(once, "backbone features", len(order), "batch"):
        for name, level in detector.body_features(batch).items():
            kept.setdefault(name, []).extend(level.cpu().split(1))
    for indices in batches:
        yield {
            name: torch.cat([level[i] for i in indices]).to(detector.device)
            for name, level in kept.items()
        }
