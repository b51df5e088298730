"""What the backbones from timm and transformers share: fitting any of them to our strides."""

import math
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aldet.detectors.networks.backbones import STAGES, Architecture, Backbone, Body, Size, Weights
from aldet.detectors.networks.settings import NetworkSettings
from aldet.runtime.device import best_device, on_best_device

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d

SPREAD = 0.5  # of a cell's channels. The heads' initialisation and rates suit a ResNet's maps.


class HubBackbone(Backbone):
    network: Any

    def __init__(self, settings: NetworkSettings, architecture: Architecture, canvas: Size) -> None:
        """A subclass then builds `network`, to give the maps of `stages` at `input_size`."""
        super().__init__()
        self.architecture = architecture
        self.mean, self.std = architecture["mean"], architecture["std"]
        self.canvas, self.strides = canvas, settings.strides
        self.pretrained = settings.weights != "none"
        reductions = architecture["reductions"]
        own = [2 ** round(math.log2(each)) for each in reductions]
        read = [_nearest_stage(own, stride) for stride in self.strides]
        self.stages = sorted(set(read))
        self.sources = [(str(self.stages.index(stage)), own[stage]) for stage in read]
        self.widths = [architecture["widths"][stage] for stage in read]
        # Patches of 14 pixels have a stride of 16 once the image is shrunk by 14/16.
        height, width = (math.ceil(side / own[-1]) for side in canvas)
        self.padded_size = height * own[-1], width * own[-1]
        self.input_size = height * reductions[-1], width * reductions[-1]

    @classmethod
    def describe(cls, settings: NetworkSettings, folder: Path) -> Architecture:
        """It has at least the input's "mean" and "std", and each stage's "reductions" (pixels to
        a cell) and "widths". `folder` holds what `settings.weights` may name.
        """
        raise NotImplementedError

    def download(self) -> Weights:
        """Its pretrained weights, under the names of `network`."""
        raise NotImplementedError

    def read_folder(self, folder: Path) -> Weights:
        """Likewise, from a copy of its repository."""
        raise NotImplementedError

    def adopt(self, given: Weights) -> Weights:
        """A user's state dict of the whole model, under the names of `network`."""
        raise NotImplementedError

    def stage_maps(self, images: Tensor) -> list[Tensor]:
        """(B, 3, *input_size) -> (B, C, H, W) for each of `stages`."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Body:
        height, width = self.padded_size
        images = F.pad(images, (0, width - images.shape[3], 0, height - images.shape[2]))
        if self.input_size != self.padded_size:
            images = F.interpolate(images, self.input_size, mode="bilinear", antialias=True)
        return {str(n): _standardised(each) for n, each in enumerate(self.stage_maps(images))}

    def levels(self, body: Body) -> Body:
        """A stride that it lacks is resampled from the nearest, as in ViTDet's simple pyramid."""
        levels = {}
        for level, (stride, (name, own)) in enumerate(zip(self.strides, self.sources, strict=True)):
            each = body[name]
            if own > stride:
                each = F.interpolate(each, scale_factor=own // stride, mode="bilinear")
            elif own < stride:
                each = F.avg_pool2d(each, stride // own, ceil_mode=True)
            rows, columns = (math.ceil(side / stride) for side in self.canvas)
            levels[str(level)] = each[..., :rows, :columns]
        return levels

    @torch.no_grad()
    def check(self) -> None:
        images = torch.zeros(1, 3, *self.canvas, device=best_device())
        body = on_best_device(self).eval()(images)
        for name, stride in self.sources:
            wanted = [side // stride for side in self.padded_size]
            if (found := list(body[name].shape[2:])) != wanted:
                raise ValueError(f"its map of stride {stride} is {found}, and not {wanted}")
        if (widths := [body[name].shape[1] for name, _ in self.sources]) != self.widths:
            raise ValueError(f"its maps have {widths} channels, and not {self.widths}")

    def freeze(self, stages: int) -> None:
        """Their stages differ too much to be counted, so each is a fifth of the layers."""
        used = set(self.parameters()) if stages == len(STAGES) else self._used_parameters()
        owners = [each for each in self.modules() if used & set(each.parameters(recurse=False))]
        self.requires_grad_(False)
        for layer in owners[len(owners) * stages // len(STAGES) :]:
            if not (self.pretrained and isinstance(layer, BatchNorm)):
                for parameter in used & set(layer.parameters(recurse=False)):
                    parameter.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        """Pretrained batch norm keeps its statistics: detection batches are too small."""
        super().train(mode and any(each.requires_grad for each in self.parameters()))
        for layer in self.modules():
            if self.pretrained and isinstance(layer, BatchNorm):
                layer.eval()
        return self

    def _used_parameters(self) -> set[nn.Parameter]:
        """Layers past the last stage get no gradient, which several processes would wait for."""
        parameters = list(self.requires_grad_(True).eval().parameters())
        body = self(parameters[0].new_zeros(1, 3, *self.canvas))
        total = torch.stack([each.sum() for each in body.values()]).sum()
        gradients = torch.autograd.grad(total, parameters, allow_unused=True)
        return {each for each, g in zip(parameters, gradients, strict=True) if g is not None}


def _nearest_stage(strides: list[int], wanted: int) -> int:
    """Of several with the same stride, the deepest."""
    return min(reversed(range(len(strides))), key=lambda n: abs(math.log2(strides[n] / wanted)))


def _standardised(level: Tensor) -> Tensor:
    """(B, C, H, W) -> the same, channels last. Between models, the scale differs a hundredfold."""
    cells = F.layer_norm(level.permute(0, 2, 3, 1), [level.shape[1]])
    return (SPREAD * cells).permute(0, 3, 1, 2)
