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
from torchvision.models.detection.roi_heads import RoIHeads

from aldet.detectors.rcnn.family import RcnnSettings
from aldet.detectors.rcnn.heads import DropoutRPNHead, joined
from aldet.detectors.rcnn.roi_align import Pyramid


@dataclass(frozen=True)
class Masks:
    """The channels that survive each of the five dropout layers, as sorted indices."""

    rpn_in: Tensor
    rpn_out: Tensor
    roi: Tensor
    fc6: Tensor
    fc7: Tensor

    @classmethod
    def draw(cls, model: RcnnSettings, dropout: float, generator: torch.Generator) -> Masks:
        """Exactly the expected number survive, so all samples share their kernels' shapes."""

        def kept(width: int) -> Tensor:
            order = torch.randperm(width, generator=generator)
            return order[: round(width * (1 - dropout))].sort().values

        return cls(*map(kept, [model.channels] * 3 + [model.hidden] * 2))

    def to(self, device: torch.device) -> Masks:
        return Masks(*(each.to(device, non_blocking=True) for each in vars(self).values()))


def draw_masks(model: RcnnSettings, samples: int, seed: int) -> list[Masks]:
    generator = torch.Generator().manual_seed(seed)
    return [Masks.draw(model, model.dropout, generator) for _ in range(samples)]


def no_dropout(model: RcnnSettings) -> Masks:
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


class ThinnedRpn:
    """One dropout sample of the RPN head. Its outputs are float32: bfloat16 would tie them."""

    def __init__(self, head: DropoutRPNHead, masks: Masks, dtype: torch.dtype) -> None:
        conv, (weight, bias) = head.conv[0][0], joined(head.cls_logits, head.bbox_pred)
        self.inputs, self.anchors = masks.rpn_in, head.cls_logits.out_channels
        kernel = _thin(conv.weight, masks.rpn_out, masks.rpn_in)
        kernel = kernel.to(dtype, memory_format=torch.channels_last)
        self.conv = kernel, conv.bias[masks.rpn_out].to(dtype)
        self.outputs = _thin(weight, slice(None), masks.rpn_out), bias

    def __call__(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """(B, C, H, W) -> logits (B, H, W, A) and offsets (B, H, W, 4A)."""
        hidden = F.conv2d(_channels(level, self.inputs), *self.conv, padding=1)
        out = F.linear(mish(hidden.permute(0, 2, 3, 1).float()), *self.outputs)
        return out[..., : self.anchors], out[..., self.anchors :]


class ThinnedBoxHead:
    """One dropout sample of the box head."""

    def __init__(self, heads: RoIHeads, model: RcnnSettings, masks: Masks, dtype: torch.dtype):
        box, predictor = heads.box_head, heads.box_predictor
        self.inputs, self.size, self.dtype = masks.roi, model.roi_size, dtype
        # fc6 reads (channel, bin), but pooled features come as (bin, channel).
        fc6 = _thin(box.fc6.weight.unflatten(1, (model.channels, -1)), masks.fc6, masks.roi)
        self.fc6 = fc6.transpose(1, 2).flatten(1).to(dtype), box.fc6.bias[masks.fc6].to(dtype)
        fc7 = _thin(box.fc7.weight, masks.fc7, masks.fc6)
        self.fc7 = fc7.to(dtype), box.fc7.bias[masks.fc7].to(dtype)
        weight, bias = joined(predictor.cls_score, predictor.bbox_pred)
        self.outputs = _thin(weight, slice(None), masks.fc7), bias
        self.classes = predictor.cls_score.out_features

    def __call__(self, pyramid: Pyramid, proposals: Tensor) -> tuple[Tensor, Tensor]:
        """(B, R, 4) -> logits (B * R, K) and offsets (B * R, 4K)."""
        hidden = pyramid.channels(self.inputs).pool(proposals, self.size).flatten(1)
        for layer in (self.fc6, self.fc7):
            hidden = mish(F.linear(hidden.to(self.dtype), *layer).float())
        out = F.linear(hidden, *self.outputs)
        return out[:, : self.classes], out[:, self.classes :]


def mish(x: Tensor) -> Tensor:
    """In place. A CPU's kernel takes an exponential, a logarithm and a tanh; one will do."""
    if x.is_cuda:
        return F.mish(x, inplace=True)
    s = x.neg().sigmoid_().square_()  # tanh(softplus(x)) = (1 - s) / (1 + s)
    return x.addcmul_(x, s, value=-1).div_(s.add_(1))
