"""Multi-scale RoIAlign as one weighted gather.

Each output bin is a weighted sum of 16 feature vectors: 2 x 2 samples with four neighbours
each. That is an embedding bag, which is vectorised over channels and uses every core, while
torchvision's CPU kernel does neither. The values are torchvision's.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SAMPLES = 2  # along each side of a bin


class GatherRoIAlign(nn.Module):
    def __init__(self, strides: list[int], size: int) -> None:
        super().__init__()
        self.strides, self.size = strides, size

    def forward(self, features: dict[str, Tensor], boxes: list[Tensor], _sizes: object) -> Tensor:
        """As torchvision's MultiScaleRoIAlign: -> (R, C, size, size)."""
        return self.pool(list(features.values()), boxes).permute(0, 3, 1, 2)

    def pool(self, levels: list[Tensor], boxes: list[Tensor]) -> Tensor:
        """(B, C, H, W) a level, and (n, 4) an image -> (R, size, size, C)."""
        levels = levels[: len(self.strides)]  # the pooled level serves the RPN alone
        rois, device = torch.cat(boxes), levels[0].device
        counts = torch.tensor([len(each) for each in boxes], device=device)
        image = torch.repeat_interleave(counts, output_size=len(rois))
        pooled = levels[0].new_empty(len(rois), self.size, self.size, levels[0].shape[1])
        strides = self._stride_for(rois)
        for stride, level in zip(self.strides, levels, strict=True):
            (chosen,) = torch.where(strides == stride)
            if len(chosen):
                pooled[chosen] = self._align(level, rois[chosen] / stride, image[chosen])
        return pooled

    def _stride_for(self, rois: Tensor) -> Tensor:
        """Equation 1 of the FPN paper: a box of 224 pixels reads the level of stride 16."""
        side = (rois[:, 2:] - rois[:, :2]).prod(dim=1).sqrt()
        level = torch.floor(4 + torch.log2(side / 224) + 1e-6)
        return level.exp2().round().clamp(self.strides[0], self.strides[-1])

    def _align(self, level: Tensor, rois: Tensor, image: Tensor) -> Tensor:
        _, channels, height, width = level.shape
        rows, row_weights = self._taps(rois[:, 1], rois[:, 3], height)
        columns, column_weights = self._taps(rois[:, 0], rois[:, 2], width)
        rows = (rows + image.int()[:, None, None] * height) * width
        # (R, size, size, 4, 4): every pair of a bin's row taps and column taps
        cells = rows[:, :, None, :, None] + columns[:, None, :, None, :]
        weights = row_weights[:, :, None, :, None] * column_weights[:, None, :, None, :]
        taps = (2 * SAMPLES) ** 2
        bins = F.embedding_bag(
            cells.reshape(-1, taps),
            level.permute(0, 2, 3, 1).reshape(-1, channels),
            mode="sum",
            per_sample_weights=weights.reshape(-1, taps),
        )
        return bins.view(-1, self.size, self.size, channels)

    def _taps(self, start: Tensor, end: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Along one axis, the cells (R, size, 4) that each bin reads, and their weights."""
        count = self.size * SAMPLES
        steps = (torch.arange(count, device=start.device) + 0.5) / count
        at = start[:, None] + (end - start).clamp(min=1)[:, None] * steps
        inside = (at >= -1) & (at <= length)
        at = at.clamp(0, length - 1)
        low = at.floor()
        cells = torch.stack([low, (low + 1).clamp(max=length - 1)], dim=-1).int()
        weights = torch.stack([1 - (at - low), at - low], dim=-1) * inside[..., None] / SAMPLES
        return cells.view(len(at), self.size, -1), weights.view(len(at), self.size, -1)
