"""Multi-scale RoIAlign as one weighted gather.

Each output bin is a weighted sum of 16 feature vectors: 2 x 2 samples with four neighbours
each. That is an embedding bag, which is vectorised over channels and uses every core, while
torchvision's CPU kernel does neither. The values are torchvision's.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

SAMPLES = 2  # along each side of a bin


@dataclass(frozen=True)
class Pyramid:
    """All levels as one table, so that no step has to sort its boxes by level."""

    cells: Tensor  # (B, the cells of all levels, C)
    layout: Tensor  # (levels, 4): the stride, height, width and first cell of those that RoIs read
    finest: int  # stride

    @classmethod
    def of(cls, levels: list[Tensor], strides: list[int]) -> Pyramid:
        """(B, C, H, W) a level. One without a stride is the pooled level, for the RPN alone."""
        rows = [level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels]
        layout = [
            (stride, *levels[n].shape[2:], sum(each.shape[1] for each in rows[:n]))
            for n, stride in enumerate(strides)
        ]
        cells = torch.cat(rows, dim=1).float()
        return cls(
            cells, torch.tensor(layout).int().to(cells.device, non_blocking=True), strides[0]
        )

    def channels(self, kept: Tensor) -> Pyramid:
        if len(kept) == self.cells.shape[2]:
            return self
        return replace(self, cells=self.cells.gather(2, kept.expand(*self.cells.shape[:2], -1)))

    def pool(self, boxes: Tensor, size: int) -> Tensor:
        """(B, R, 4) -> (B * R, size, size, C)"""
        images, cells, channels = self.cells.shape
        stride, height, width, first = self.layout[self._level_for(boxes)].unbind(dim=-1)
        first = first + cells * torch.arange(images, device=boxes.device).int()[:, None]
        x1, y1, x2, y2 = (boxes / stride[..., None]).flatten(0, 1).T[..., None]
        rows, row_weights = _taps(y1, y2, height.reshape(-1, 1), size)
        columns, column_weights = _taps(x1, x2, width.reshape(-1, 1), size)
        rows = first.reshape(-1, 1, 1) + rows * width.reshape(-1, 1, 1)
        # (R, size, size, 4, 4): every pair of a bin's row taps and column taps
        read = rows[:, :, None, :, None] + columns[:, None, :, None, :]
        weights = row_weights[:, :, None, :, None] * column_weights[:, None, :, None, :]
        taps = (2 * SAMPLES) ** 2
        bins = F.embedding_bag(
            read.reshape(-1, taps),
            self.cells.flatten(0, 1),
            mode="sum",
            per_sample_weights=weights.reshape(-1, taps),
        )
        return bins.view(-1, size, size, channels)

    def _level_for(self, boxes: Tensor) -> Tensor:
        """Equation 1 of the FPN paper: a box of 224 pixels reads the level of stride 16."""
        side = (boxes[..., 2:] - boxes[..., :2]).prod(dim=-1).sqrt()
        level = torch.floor(4 + torch.log2(side / 224) + 1e-6) - (self.finest.bit_length() - 1)
        return level.clamp(0, len(self.layout) - 1).long()


def _taps(start: Tensor, end: Tensor, length: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """(R, 1) each -> along one axis, the cells (R, size, 4) that each bin reads, and weights."""
    steps = (torch.arange(size * SAMPLES, device=start.device) + 0.5) / (size * SAMPLES)
    at = start + (end - start).clamp(min=1) * steps
    inside = (at >= -1) & (at <= length)
    at = at.clamp(min=0).minimum(length - 1)
    low = at.floor()
    cells = torch.stack([low, (low + 1).minimum(length - 1)], dim=-1).int()
    weights = torch.stack([1 - (at - low), at - low], dim=-1) * inside[..., None] / SAMPLES
    return cells.view(len(at), size, 2 * SAMPLES), weights.view(len(at), size, 2 * SAMPLES)
