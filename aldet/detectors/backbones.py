"""The image networks under both detectors."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision import models
from torchvision.ops import Conv2dNormActivation, FrozenBatchNorm2d

from aldet.records.sections import STAGE_STRIDES, ModelSettings

TINY_WIDTHS = [24, 48, 96, 128]
WIDTHS = {
    "tiny": TINY_WIDTHS,
    "resnet18": [64, 128, 256, 512],
    "resnet34": [64, 128, 256, 512],
    "resnet50": [256, 512, 1024, 2048],
}
# What `train.frozen` counts, from the input on.
STAGES = [("conv1", "bn1"), ("layer1",), ("layer2",), ("layer3",), ("layer4",)]


def build_body(settings: ModelSettings) -> tuple[nn.Module, dict[str, str], list[int]]:
    """A network, the layers that give `settings.strides`, and their widths.

    Pretrained batch norm is frozen, as in torchvision: detection batches are too small.
    """
    norm = nn.BatchNorm2d if settings.weights == "none" else FrozenBatchNorm2d
    if settings.backbone == "tiny":
        body = _tiny(norm)
    else:
        body = models.get_model(settings.backbone, norm_layer=norm)
    stages = [STAGE_STRIDES.index(stride) for stride in settings.strides]
    layers = {f"layer{stage + 1}": str(level) for level, stage in enumerate(stages)}
    return body, layers, [WIDTHS[settings.backbone][stage] for stage in stages]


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


def freeze(body: nn.Module, stages: int) -> None:
    frozen = {name for stage in STAGES[:stages] for name in stage}
    for name, module in body.named_children():
        if name in frozen:
            module.requires_grad_(False)


@torch.no_grad()
def fold_norms(module: nn.Module) -> None:
    """Merge each batch norm into the convolution before it, for inference."""
    before: nn.Module | None = None
    for name, child in list(module.named_children()):
        if isinstance(before, nn.Conv2d) and isinstance(child, FrozenBatchNorm2d | nn.BatchNorm2d):
            mean, variance = child.get_buffer("running_mean"), child.get_buffer("running_var")
            scale: Tensor = child.weight
            before.weight, before.bias = fuse_conv_bn_weights(
                before.weight, before.bias, mean, variance, child.eps, scale, child.bias
            )
            setattr(module, name, nn.Identity())
        fold_norms(child)
        before = child
