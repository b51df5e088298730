"""SSD's feature maps and default boxes: on VGG-16 as in the paper, or on a light backbone."""

from collections import OrderedDict
from collections.abc import Callable

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import vgg
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.ssd import SSDFeatureExtractorVGG

from aldet.detectors.networks.backbones import (
    STAGES,
    Architecture,
    Backbone,
    Body,
    Size,
    StagedBackbone,
)
from aldet.detectors.networks.choose import build_backbone
from aldet.detectors.ssd.family import SsdSettings

# Applies dropout to a map. It may return several samples of each image, one batch after another.
Dropout = Callable[[Tensor], Tensor]


class L2Norm(nn.Module):
    def __init__(self, scale: nn.Parameter) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x) * self.scale.view(1, -1, 1, 1)


class Trunk(nn.Module):
    """The body's maps go through `adapters`, and the last of them on through `extras`."""

    def __init__(self, settings: SsdSettings, architecture: Architecture, canvas: Size) -> None:
        super().__init__()
        self.light = settings.backbone != "vgg16"
        if self.light:
            parts = _light(settings, build_backbone(settings, architecture, canvas))
        else:
            parts = _vgg(large=canvas == (512, 512))
        self.body, adapters, extras, self.widths = parts
        self.adapters, self.extras = nn.ModuleList(adapters), nn.ModuleList(extras)

    def forward(self, body: Body, drop: Dropout) -> list[Tensor]:
        """Dropout follows the layers that SSD adds: on VGG-16, conv8 and those after it."""
        levels = self.body.levels(body).values()
        maps = [adapt(each) for adapt, each in zip(self.adapters, levels, strict=True)]
        maps = [drop(each) for each in maps] if self.light else maps
        for block in self.extras:
            maps.append(drop(block(maps[-1])))
        return maps


Parts = tuple[Backbone, list[nn.Module], list[nn.Module], list[int]]


def _vgg(large: bool) -> Parts:
    """torchvision's layers, regrouped into the five stages that `train.frozen` counts."""
    stock = SSDFeatureExtractorVGG(vgg.make_layers(vgg.cfgs["D"]), highres=large)
    if large:  # torchvision's last maps have sides 6, 4 and 1; SSD512's have 4, 2 and 1
        conv10, conv11, conv12 = (block[2] for block in stock.extra[3:])
        conv10.stride = conv11.stride = (2, 2)
        conv10.padding = conv11.padding = conv12.padding = (1, 1)
    early = stock.features
    blocks = [early[:4], early[4:9], early[9:16], early[16:], stock.extra[0]]
    stages = nn.Sequential(OrderedDict((s[0], b) for s, b in zip(STAGES, blocks, strict=True)))
    for layer in [*early, *stock.extra[0]]:
        if isinstance(layer, nn.Conv2d):  # PyTorch's default would fade out over 13 layers
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    body = StagedBackbone(stages, ["layer3", "layer4"], [512, 1024])  # conv4_3 and fc7
    widths = [*body.widths, 512, 256, 256, 256] + [256] * large
    return body, [L2Norm(stock.scale_weight), nn.Identity()], list(stock.extra[1:]), widths


def _light(settings: SsdSettings, body: Backbone) -> Parts:
    def conv(inputs: int, stride: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, settings.channels, 3, stride, 1), nn.ReLU())

    extras = [conv(settings.channels, 2) for _ in settings.anchors[len(body.widths) :]]
    adapters = [conv(width, 1) for width in body.widths]
    return body, adapters, extras, [settings.channels] * len(settings.anchors)


def default_boxes(settings: SsdSettings) -> DefaultBoxGenerator:
    """For a square canvas with the image's longer side. `anchors` give the size boundaries."""
    sizes = np.array([level[0] for level in settings.anchors] + [settings.anchors[-1][-1]], float)
    side = max(settings.image_size)
    if settings.backbone != "vgg16":
        steps = [settings.strides[0] << level for level in range(len(settings.anchors))]
        return DefaultBoxGenerator([[2]] * len(steps), scales=(sizes / side).tolist(), steps=steps)
    scales = sizes / 300
    if side == 300:
        ratios, steps = [[2], *[[2, 3]] * 3, [2], [2]], [8, 16, 32, 64, 100, 300]
        return DefaultBoxGenerator(ratios, scales=scales.tolist(), steps=steps)
    # For VOC's sizes this gives SSD512's usual scales: 0.07, then 0.15 to 1.05.
    finer = [0.7 * scales[0], *np.linspace(1.5 * scales[0], scales[-1], 7)]
    return DefaultBoxGenerator([[2], *[[2, 3]] * 4, [2], [2]], scales=list(map(float, finer)))
