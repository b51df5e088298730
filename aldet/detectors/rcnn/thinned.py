"""Dropout samples as smaller dense networks.

With dropout 0.5 on both sides of a layer, three quarters of its multiplications read a zero
or are thrown away. Slicing the weights to the surviving channels skips them and gives the
same result. The masks are drawn once and serve every image, so scores do not depend on
batching or order, and no sampling noise comes between images.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from aldet.detectors.rcnn.network import Rcnn
from aldet.records.sections import ModelSettings


@dataclass(frozen=True)
class Masks:
    """The channels that survive each of the five dropout layers, as sorted indices."""

    rpn_in: Tensor
    rpn_out: Tensor
    roi: Tensor
    fc6: Tensor
    fc7: Tensor

    @classmethod
    def draw(cls, model: ModelSettings, dropout: float, generator: torch.Generator) -> "Masks":
        """Exactly the expected number survive, so all samples share their kernels' shapes."""

        def survivors(width: int) -> Tensor:
            order = torch.randperm(width, generator=generator)
            return order[: round(width * (1 - dropout))].sort().values

        return cls(*map(survivors, [model.channels] * 3 + [model.hidden] * 2))


def draw_masks(model: ModelSettings, samples: int, seed: int) -> list[Masks]:
    generator = torch.Generator().manual_seed(seed)
    return [Masks.draw(model, model.dropout, generator) for _ in range(samples)]


def no_dropout(model: ModelSettings) -> Masks:
    return Masks.draw(model, 0.0, torch.Generator())


def _thin(weight: Tensor, rows: Tensor | slice, columns: Tensor) -> Tensor:
    """Dropout scales the surviving inputs up: that factor moves into the weight."""
    return weight.detach()[rows][:, columns] * (weight.shape[1] / len(columns))


def _channels(level: Tensor, kept: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, kept, H, W), staying channels-last."""
    if len(kept) == level.shape[1]:
        return level
    pixels = level.permute(0, 2, 3, 1)
    return pixels.gather(3, kept.expand(*pixels.shape[:3], -1)).permute(0, 3, 1, 2)


class ThinnedHeads:
    """One dropout sample of the RPN head and the box head."""

    def __init__(self, detector: Rcnn, masks: Masks) -> None:
        rpn, box = detector.rpn.head, detector.roi_heads.box_head
        predictor, conv = detector.roi_heads.box_predictor, rpn.conv[0][0]
        self.pooler = detector.roi_heads.box_roi_pool
        self.rpn_in, self.roi = masks.rpn_in.to(detector.device), masks.roi.to(detector.device)
        self.anchors, self.classes = rpn.cls_logits.out_channels, predictor.cls_score.out_features

        def outputs(first: torch.nn.Module, second: torch.nn.Module, kept: Tensor) -> list[Tensor]:
            """Two sibling output layers as one, which reads its input once."""
            weight, bias = (
                torch.cat([first.get_parameter(name), second.get_parameter(name)])
                for name in ("weight", "bias")
            )
            return [_thin(weight.flatten(1), slice(None), kept), bias]

        kernel = _thin(conv.weight, masks.rpn_out, masks.rpn_in)
        self.conv = kernel.contiguous(memory_format=torch.channels_last), conv.bias[masks.rpn_out]
        self.rpn_outputs = outputs(rpn.cls_logits, rpn.bbox_pred, masks.rpn_out)
        # fc6 reads (channel, bin), but pooled features come as (bin, channel).
        fc6 = _thin(box.fc6.weight.unflatten(1, (conv.in_channels, -1)), masks.fc6, masks.roi)
        self.fc6 = fc6.transpose(1, 2).flatten(1), box.fc6.bias[masks.fc6]
        self.fc7 = _thin(box.fc7.weight, masks.fc7, masks.fc6), box.fc7.bias[masks.fc7]
        self.box_outputs = outputs(predictor.cls_score, predictor.bbox_pred, masks.fc7)

    def propose(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """(B, C, H, W) -> logits (B, H, W, A) and offsets (B, H, W, 4A)."""
        hidden = F.mish(F.conv2d(_channels(level, self.rpn_in), *self.conv, padding=1), True)
        out = F.linear(hidden.permute(0, 2, 3, 1), *self.rpn_outputs)
        return out[..., : self.anchors], out[..., self.anchors :]

    def classify(self, levels: list[Tensor], proposals: list[Tensor]) -> tuple[Tensor, Tensor]:
        """R proposals in all -> logits (R, K) and offsets (R, 4K)."""
        rois = self.pooler.pool([_channels(level, self.roi) for level in levels], proposals)
        hidden = F.mish(F.linear(F.mish(F.linear(rois.flatten(1), *self.fc6)), *self.fc7))
        out = F.linear(hidden, *self.box_outputs)
        return out[:, : self.classes], out[:, self.classes :]
