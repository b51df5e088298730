"""Non-maximum suppression for many groups of boxes at once."""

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
    # Moved apart, groups can share a call. In float64 that does not round them.
    apart = boxes.double() + groups[:, None] * (boxes.max().ceil().double() + 1)
    scores, ends = scores.double(), groups.bincount().cumsum(dim=0).tolist()
    start = 0
    for end, following in zip(ends, [*ends[1:], torch.inf], strict=True):
        if following - start > BOXES_A_CALL[boxes.device.type] and end > start:
            kept[start:end].index_fill_(
                0, nms(apart[start:end], scores[start:end], threshold), True
            )
            start = end
    return kept
