"""Non-maximum suppression for many groups of boxes at once."""

import math

import torch
from torch import Tensor
from torchvision.ops import nms

# Its work grows with the square of the boxes in a call, and each call makes a GPU wait.
BOXES_A_CALL = {"cpu": 128, "cuda": 16_384}


def nms_mask(boxes: Tensor, scores: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """(N,) which of (N, 4) boxes are kept, within groups whose numbers ascend."""
    kept = torch.zeros_like(groups, dtype=torch.bool)
    if not len(boxes):
        return kept
    start, ends = 0, groups.bincount().cumsum(dim=0).tolist()
    apart = _moved_apart(boxes, groups, len(ends))
    scores = scores.to(apart.dtype)
    for end, following in zip(ends, [*ends[1:], torch.inf], strict=True):
        if following - start > BOXES_A_CALL[boxes.device.type] and end > start:
            kept[start:end].index_fill_(
                0, nms(apart[start:end], scores[start:end], threshold), True
            )
            start = end
    return kept


def _moved_apart(boxes: Tensor, groups: Tensor, count: int) -> Tensor:
    """So that `count` groups can share a call."""
    side = boxes.max().ceil() + 1
    if not boxes.is_cuda:
        return boxes.double() + groups[:, None] * side.double()  # float64 does not round them
    # Most GPUs are slow in float64. On a square grid, float32 rounds by thousandths of a pixel.
    columns = math.isqrt(count) + 1
    return boxes + torch.stack([groups % columns, groups // columns] * 2, dim=1) * side
