"""Learning loss (LLAL; Yoo and Kweon 2019): a small network that predicts an image's loss."""

import torch
from torch import Tensor, nn

WIDTH, MARGIN = 128, 1.0
DETACH_AFTER = 0.8  # of training: from then on its gradient no longer reaches the detector


class LossModule(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Linear(width, WIDTH) for width in widths)
        self.out = nn.Linear(WIDTH * len(widths), 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        """(B, C, H, W) a map -> (B,)"""
        pairs = zip(self.branches, maps, strict=True)
        hidden = torch.cat(
            [branch(each.float().mean(dim=(2, 3))).relu() for branch, each in pairs], dim=1
        )
        predicted: Tensor = self.out(hidden)[:, 0]
        return predicted


def ranking_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """Over pairs of a batch's images, since the losses' own scale falls during training."""
    half = len(true) // 2
    order = (true[:half] - true[half : 2 * half]).sign()
    gaps = predicted[:half] - predicted[half : 2 * half]
    return (MARGIN - order * gaps).relu().sum() / max(half, 1)
