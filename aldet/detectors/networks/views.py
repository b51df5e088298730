"""CALD's four views of an image. Each keeps its size, and says where boxes move to."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torchvision.transforms.v2 import functional as F

from aldet.detectors.networks.backbones import Size
from aldet.records.boxes import Floats

SCALE, DEGREES = 0.8, 5.0
CUTS = [(0.35, 0.5, 0.3, 0.45), (0.5, 0.65, 0.55, 0.7)]  # top, bottom, left and right, as shares


@dataclass(frozen=True)
class Change:
    pixels: Callable[[Tensor], Tensor]  # (3, h, w)
    boxes: Callable[[Floats, Size], Floats]  # (N, 4)


def _mirrored(boxes: Floats, size: Size) -> Floats:
    moved: Floats = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [size[1], 0] * 2
    return moved


def _cut_out(image: Tensor) -> Tensor:
    cut, (_, height, width) = image.clone(), image.shape
    for top, bottom, left, right in CUTS:
        cut[:, int(top * height) : int(bottom * height), int(left * width) : int(right * width)] = 0
    return cut


def _turned_and_scaled(degrees: float, scale: float) -> Change:
    """Clockwise, about the image's centre. A box becomes the one around its corners."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))

    def pixels(image: Tensor) -> Tensor:
        moved: Tensor = F.affine(image, degrees, [0, 0], scale, [0], F.InterpolationMode.BILINEAR)
        return moved

    def boxes(corners: Floats, size: Size) -> Floats:
        centre = np.array(size[::-1]) / 2
        points = corners[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] - centre
        points = (scale * points @ [[cos, sin], [-sin, cos]] + centre).clip(0, 2 * centre)
        return np.hstack([points.min(axis=1), points.max(axis=1)])

    return Change(pixels, boxes)


VIEWS = [
    Change(F.horizontal_flip, _mirrored),
    Change(_cut_out, lambda boxes, _: boxes),
    _turned_and_scaled(0, SCALE),
    _turned_and_scaled(DEGREES, 1),
]
