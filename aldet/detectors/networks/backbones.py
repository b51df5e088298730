"""The built-in backbones: torchvision's ResNets, and a tiny one."""

from collections import OrderedDict
from typing import Any

from torch import Tensor, nn
from torchvision import models
from torchvision.models._utils import IntermediateLayerGetter
from torchvision.ops import Conv2dNormActivation, FrozenBatchNorm2d

from aldet.detectors.networks.norms import absorb_frozen_norms, fold_norms
from aldet.detectors.networks.settings import STAGE_STRIDES, NetworkSettings

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
TINY_WIDTHS = [24, 48, 96, 128]
WIDTHS = {
    "tiny": TINY_WIDTHS,
    "resnet18": [64, 128, 256, 512],
    "resnet34": [64, 128, 256, 512],
    "resnet50": [256, 512, 1024, 2048],
}
# What `train.frozen` counts, from the input on.
STAGES = [("conv1", "bn1"), ("layer1",), ("layer2",), ("layer3",), ("layer4",)]

Size = tuple[int, int]  # height and width
Body = dict[str, Tensor]  # a backbone's (B, C, H, W) maps, finest first
# All that building a backbone needs beside the settings, as JSON. It is stored with each model, so
# that loading one asks no hub. A built-in backbone's is empty.
Architecture = dict[str, Any]
Weights = dict[str, Tensor]


class Backbone(nn.Module):
    """From normalised images (B, 3, H, W) to a `Body`."""

    widths: list[int]  # the channels of each of `levels`
    architecture: Architecture = {}
    mean, std = IMAGENET_MEAN, IMAGENET_STD  # of its input

    def levels(self, body: Body) -> Body:
        """One map for each of `model.strides`."""
        return body

    def freeze(self, stages: int) -> None:
        """The first `stages` of five, from the input on."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise an exception if it does not run on the canvas."""

    def fuse(self) -> None:
        """Make it faster, for inference alone."""


class StagedBackbone(IntermediateLayerGetter, Backbone):
    """A network whose children are named as in STAGES."""

    def __init__(self, network: nn.Module, layers: list[str], widths: list[int]) -> None:
        super().__init__(network, {name: str(level) for level, name in enumerate(layers)})
        self.widths = widths

    def freeze(self, stages: int) -> None:
        frozen = {name for stage in STAGES[:stages] for name in stage}
        for name, module in self.named_children():
            if name in frozen:
                module.requires_grad_(False)

    def fuse(self) -> None:
        fold_norms(self)


def built_in_backbone(settings: NetworkSettings, absorb: bool = True) -> StagedBackbone:
    """Pretrained batch norm is frozen, as in torchvision: detection batches are too small."""
    norm = nn.BatchNorm2d if settings.weights == "none" else FrozenBatchNorm2d
    if settings.backbone == "tiny":
        network = _tiny(norm)
    else:
        network = models.get_model(settings.backbone, norm_layer=norm)
    if absorb:
        absorb_frozen_norms(network)
    stages = [STAGE_STRIDES.index(stride) for stride in settings.strides]
    widths = [WIDTHS[settings.backbone][stage] for stage in stages]
    return StagedBackbone(network, [f"layer{stage + 1}" for stage in stages], widths)


def _tiny(norm: type[nn.Module]) -> nn.Module:
    """A plain network, small enough to learn from nothing in seconds on a CPU."""

    def conv(inputs: int, outputs: int, stride: int) -> nn.Module:
        layer: nn.Module = Conv2dNormActivation(inputs, outputs, stride=stride, norm_layer=norm)
        return layer

    inputs = 16
    layers = OrderedDict(conv1=conv(3, inputs, 2))
    for stage, width in enumerate(TINY_WIDTHS, 1):
        layers[f"layer{stage}"] = nn.Sequential(conv(inputs, width, 2), conv(width, width, 1))
        inputs = width
    return nn.Sequential(layers)
