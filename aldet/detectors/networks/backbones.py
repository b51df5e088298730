"""The image networks under both detectors."""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision import models
from torchvision.ops import Conv2dNormActivation, FrozenBatchNorm2d

from aldet.detectors.networks.settings import STAGE_STRIDES, NetworkSettings

TINY_WIDTHS = [24, 48, 96, 128]
WIDTHS = {
    "tiny": TINY_WIDTHS,
    "resnet18": [64, 128, 256, 512],
    "resnet34": [64, 128, 256, 512],
    "resnet50": [256, 512, 1024, 2048],
}
# What `train.frozen` counts, from the input on.
STAGES = [("conv1", "bn1"), ("layer1",), ("layer2",), ("layer3",), ("layer4",)]


def build_body(settings: NetworkSettings) -> tuple[nn.Module, dict[str, str], list[int]]:
    """A network, the layers that give `settings.strides`, and their widths.

    Pretrained batch norm is frozen, as in torchvision: detection batches are too small.
    """
    norm = nn.BatchNorm2d if settings.weights == "none" else FrozenBatchNorm2d
    if settings.backbone == "tiny":
        body = _tiny(norm)
    else:
        body = models.get_model(settings.backbone, norm_layer=norm)
    _absorb_norms(body)
    stages = [STAGE_STRIDES.index(stride) for stride in settings.strides]
    layers = {f"layer{stage + 1}": str(level) for level, stage in enumerate(stages)}
    return body, layers, [WIDTHS[settings.backbone][stage] for stage in stages]


class NormedConv(nn.Conv2d):
    """Scales its few weights by the frozen norm after it, which then skips the many pixels."""

    norm: tuple[FrozenBatchNorm2d]  # in a tuple, so that it is not stored twice

    def forward(self, x: Tensor) -> Tensor:
        (norm,) = self.norm
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = self.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
        return F.conv2d(x, weight, bias, self.stride, self.padding)


class AbsorbedNorm(FrozenBatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        return x


def _absorb_norms(body: nn.Module) -> None:
    """Only the classes change, so the weights keep torchvision's names."""
    for module in body.modules():
        for conv, norm in pairwise(module.children()):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, FrozenBatchNorm2d):
                conv.__class__, norm.__class__ = NormedConv, AbsorbedNorm
                vars(conv)["norm"] = (norm,)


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
    """Merge each trained batch norm into the convolution before it, for inference."""
    before: nn.Module | None = None
    for name, child in list(module.named_children()):
        if isinstance(before, nn.Conv2d) and isinstance(child, nn.BatchNorm2d):
            mean, variance = child.get_buffer("running_mean"), child.get_buffer("running_var")
            scale: Tensor = child.weight
            before.weight, before.bias = fuse_conv_bn_weights(
                before.weight, before.bias, mean, variance, child.eps, scale, child.bias
            )
            setattr(module, name, nn.Identity())
        fold_norms(child)
        before = child
