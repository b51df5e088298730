"""Feeding a network: images are decoded on other threads, one batch ahead."""

from collections.abc import Iterator

import torch
from torch import Tensor

from aldet.datasets.pixels import load_image
from aldet.detectors.networks.backbones import Size
from aldet.detectors.networks.network import Network
from aldet.records.images import ImageSet
from aldet.runtime.ahead import batches_ahead
from aldet.runtime.device import pinned


def in_order(count: int, size: int) -> list[list[int]]:
    """Batches of indices for one pass over `count` images."""
    return [list(range(start, min(start + size, count))) for start in range(0, count, size)]


def pixels_of(network: Network, images: ImageSet, index: int, zoom: int = 1) -> Tensor:
    image = images.images[index]
    height, width = network.size_for(image.width, image.height)
    size = [zoom * width, zoom * height]
    return torch.from_numpy(load_image(images.root, image, size, stretch=True)).permute(2, 0, 1)


def stream(
    network: Network, images: ImageSet, batches: list[list[int]], zoom: int = 1
) -> Iterator[list[Tensor]]:
    """Each batch as (3, h, w) uint8 images, at `zoom` times their size on the canvas."""

    def read(index: int) -> Tensor:
        return pinned(pixels_of(network, images, index, zoom))

    return batches_ahead(read, batches, torch.get_num_threads())


def sizes_of(images: list[Tensor]) -> list[Size]:
    return [(image.shape[1], image.shape[2]) for image in images]
