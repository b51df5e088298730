"""Boxes as offsets from anchors, as in Girshick et al. 2014.

The values are torchvision's, whose coder copies its constants to the device and waits for them.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

MOST_GROWTH = math.log(1000 / 16)  # keeps an untrained head's boxes finite


@dataclass(frozen=True)
class BoxCoder:
    shift_weight: float
    scale_weight: float

    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """(..., 4) each -> offsets (..., 4)"""
        (centre, size), (anchor_centre, anchor_size) = _centred(boxes), _centred(anchors)
        shift = self.shift_weight * (centre - anchor_centre) / anchor_size
        return torch.cat([shift, self.scale_weight * (size / anchor_size).log()], dim=-1)

    def decode(self, offsets: Tensor, anchors: Tensor) -> Tensor:
        """(..., 4) each -> boxes (..., 4)"""
        anchor_centre, anchor_size = _centred(anchors)
        centre = offsets[..., :2] / self.shift_weight * anchor_size + anchor_centre
        growth = (offsets[..., 2:] / self.scale_weight).clamp(max=MOST_GROWTH)
        half = 0.5 * (growth.exp() * anchor_size)
        return torch.cat([centre - half, centre + half], dim=-1)


def _centred(boxes: Tensor) -> tuple[Tensor, Tensor]:
    size = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + 0.5 * size, size
