"""Feeding a detector: images are decoded on other threads, one batch ahead."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise

import torch
from torch import Tensor

from aldet.datasets.pixels import load_image
from aldet.detectors.base import Detector, Size
from aldet.records.images import ImageSet

# A CPU is fastest while a batch's maps fit its cache; a GPU wants to be kept busy.
BATCH_PIXELS = {"cpu": 1_000_000, "cuda": 8_000_000}


def in_order(detector: Detector, count: int) -> list[list[int]]:
    """Batches of indices for one pass over `count` images."""
    height, width = detector.canvas
    size = max(1, BATCH_PIXELS[detector.device.type] // (height * width))
    return [list(range(start, min(start + size, count))) for start in range(0, count, size)]


def pixels_of(detector: Detector, images: ImageSet, index: int, zoom: int = 1) -> Tensor:
    image = images.images[index]
    height, width = detector.size_for(image.width, image.height)
    size = [zoom * width, zoom * height]
    pixels = torch.from_numpy(load_image(images.root, image, size, stretch=True))
    # From pinned memory, a GPU copies while it computes.
    return (pixels.pin_memory() if detector.device.type == "cuda" else pixels).permute(2, 0, 1)


def stream(
    detector: Detector, images: ImageSet, batches: Iterable[list[int]], zoom: int = 1
) -> Iterator[list[Tensor]]:
    """Yield each batch as (3, h, w) uint8 images, at `zoom` times their size on the canvas."""
    read = partial(pixels_of, detector, images, zoom=zoom)
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        started = (threads.map(read, batch) for batch in chain(batches, [[]]))
        for batch, _ in pairwise(started):  # looking at the next batch is what starts it
            yield list(batch)


def sizes_of(images: list[Tensor]) -> list[Size]:
    return [(image.shape[1], image.shape[2]) for image in images]
