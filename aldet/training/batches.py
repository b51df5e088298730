"""Training batches: their order, their targets and their backbone features."""

import math
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.base import Detector, Size, Target
from aldet.detectors.inputs import in_order, stream
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.records.progress import track
from aldet.records.sections import AugmentSettings, TrainSettings
from aldet.training.augment import augment, ssd_augment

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
) -> tuple[list[Size], list[Target]]:
    """Each image's size on the canvas, and its boxes and classes as torchvision takes them."""
    sizes, found = [], []
    for index, image in enumerate(images.images):
        height, width = detector.size_for(image.width, image.height)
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


def examples(
    detector: Detector,
    images: ImageSet,
    labels: Labels,
    batches: list[list[int]],
    settings: AugmentSettings,
    rng: np.random.Generator,
) -> Iterator[tuple[dict[str, Tensor], list[Size], list[Target]]]:
    """Each batch's backbone maps, sizes and targets. Maps that cannot change are kept."""
    sizes, boxes = targets(detector, images, labels)
    learns = any(parameter.requires_grad for parameter in detector.body.parameters())
    if not (learns or settings.probability or settings.ssd) and _features_fit(
        detector, len(images)
    ):
        for batch, body in zip(batches, _remembered(detector, images, batches), strict=True):
            yield body, [sizes[i] for i in batch], [boxes[i] for i in batch]
        return
    zoom = 2 if settings.ssd else 1  # a crop is enlarged, so it needs the detail
    for batch, pixels in zip(batches, _pixels(detector, images, batches, zoom), strict=True):
        pairs = [(x.to(detector.device), boxes[i]) for x, i in zip(pixels, batch, strict=True)]
        if settings.ssd:
            pairs = [ssd_augment(*pair, sizes[i]) for pair, i in zip(pairs, batch, strict=True)]
        body = detector.body_features([augment(image, settings, rng) for image, _ in pairs])
        yield body, [sizes[i] for i in batch], [target for _, target in pairs]


def _pixels(
    detector: Detector, images: ImageSet, batches: list[list[int]], zoom: int
) -> Iterator[list[Tensor]]:
    if 3 * zoom**2 * math.prod(detector.canvas) * len(images) > MEMORY_LIMIT:
        return stream(detector, images, batches, zoom)
    once = stream(detector, images, in_order(detector, len(images)), zoom)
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
    once = stream(detector, images, order)
    for batch in track(once, "backbone features", len(order), "batch"):
        for name, level in detector.body_features(batch).items():
            kept.setdefault(name, []).extend(level.cpu().split(1))
    for indices in batches:
        yield {
            name: torch.cat([level[i] for i in indices]).to(detector.device)
            for name, level in kept.items()
        }
