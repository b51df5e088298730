"""torchvision's Faster R-CNN, put together as in Schneegans et al."""

import math

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from aldet.datasets.pixels import fitted_size
from aldet.detectors.networks.backbones import Architecture, Backbone, Body, Size, Weights
from aldet.detectors.networks.choose import build_backbone
from aldet.detectors.networks.network import BODY, Heads, Network, Target
from aldet.detectors.networks.settings import NetworkTraining
from aldet.detectors.rcnn.anchors import Grid
from aldet.detectors.rcnn.decode import decode_proposals
from aldet.detectors.rcnn.evidence import RcnnHeads
from aldet.detectors.rcnn.family import RcnnSettings
from aldet.detectors.rcnn.heads import DropoutBoxHead, DropoutRPNHead
from aldet.detectors.rcnn.losses import box_loss, rpn_loss, sample_rois
from aldet.detectors.rcnn.roi_align import Pyramid
from aldet.detectors.rcnn.thinned import Masks, ThinnedRpn
from aldet.records.evidence import Request

RATIOS = (0.5, 1.0, 2.0)


class BackboneWithFpn(nn.Module):
    """As torchvision's, and with its weights' names, for any backbone."""

    def __init__(self, body: Backbone, channels: int, pooled_level: bool) -> None:
        super().__init__()
        self.body, self.out_channels = body, channels
        extra = LastLevelMaxPool() if pooled_level else None
        self.fpn = FeaturePyramidNetwork(body.widths, channels, extra)

    def forward(self, images: Tensor) -> Body:
        return self.pyramid(self.body(images))

    def pyramid(self, body: Body) -> Body:
        levels: Body = self.fpn(self.body.levels(body))
        return levels


class Rcnn(FasterRCNN, Network):
    """torchvision's own `rpn` and `roi_heads` hold the weights, and are the tests' reference."""

    backbone: BackboneWithFpn
    rpn: RegionProposalNetwork
    roi_heads: RoIHeads
    settings: RcnnSettings
    max_detections = 100

    def __init__(
        self, settings: RcnnSettings, class_names: list[str], architecture: Architecture
    ) -> None:
        anchors = AnchorGenerator(settings.anchors, [RATIOS] * len(settings.anchors))
        channels, hidden, dropout = settings.channels, settings.hidden, settings.dropout
        coarsest = settings.strides[-1]
        width, height = (math.ceil(side / coarsest) * coarsest for side in settings.image_size)
        body = build_backbone(settings, architecture, (height, width))
        super().__init__(
            BackboneWithFpn(body, channels, len(settings.anchors) > len(settings.strides)),
            rpn_anchor_generator=anchors,
            rpn_head=DropoutRPNHead(channels, anchors.num_anchors_per_location()[0], dropout),
            rpn_pre_nms_top_n_test=settings.proposals,
            rpn_post_nms_top_n_test=settings.proposals,
            box_roi_pool=MultiScaleRoIAlign(
                [str(level) for level in range(len(settings.strides))], settings.roi_size, 2
            ),
            box_head=DropoutBoxHead(channels * settings.roi_size**2, hidden, dropout),
            box_predictor=FastRCNNPredictor(hidden, len(class_names) + 1),
        )
        self._anchors: tuple[Grid, Tensor] | None = None
        self.complete(settings, class_names, (height, width), [channels] * len(settings.anchors))

    @property
    def proposals(self) -> int:
        """Each gives one object at most, so a limit that was raised for crowds raises them too."""
        crowded = self.max_detections > Rcnn.max_detections
        return max(self.settings.proposals, self.max_detections if crowded else 0)

    def size_for(self, width: int, height: int) -> Size:
        width, height = fitted_size(width, height, self.settings.image_size)
        return height, width

    def maps(self, body: Body) -> list[Tensor]:
        with self.mixed():
            return list(self.backbone.pyramid(body).values())

    def heads(self, request: Request) -> Heads:
        return RcnnHeads(self, request)

    def map_weights(self, given: Weights) -> tuple[Weights, tuple[str, ...]]:
        given = {_modern(key): value for key, value in given.items()}
        whole = "backbone.fpn.inner_blocks.0.0.weight" in given
        return given, ("backbone.", "rpn.", "roi_heads.box_head.") if whole else (BODY,)

    def image_list(self, sizes: list[Size]) -> ImageList:
        """torchvision's RPN reads only the shape of the batch that it is handed."""
        return ImageList(torch.empty(len(sizes), 0, *self.canvas), sizes)

    def anchors(self, levels: list[Tensor]) -> tuple[Grid, Tensor]:
        """On the host, and as (N, 4) on the device."""
        if self._anchors is None or self._anchors[1].device != self.device:
            shapes = [level.shape[2:] for level in levels]
            empty = [torch.empty(0, *shape) for shape in shapes]
            (boxes,) = self.rpn.anchor_generator(self.image_list([self.canvas]), empty)
            per_cell = self.rpn.head.cls_logits.out_channels
            parts = zip(boxes.split([s.numel() * per_cell for s in shapes]), shapes, strict=True)
            grid = Grid([part.view(*shape, per_cell, 4).numpy() for part, shape in parts])
            self._anchors = grid, boxes.to(self.device)
        return self._anchors

    def detection_loss(
        self,
        maps: list[Tensor],
        sizes: list[Size],
        targets: list[Target],
        settings: NetworkTraining,
    ) -> tuple[Tensor, Tensor]:
        model, (grid, anchors) = self.settings, self.anchors(maps)
        pyramid = Pyramid.of(maps, model.strides)
        first = rpn_loss(self.rpn.head, pyramid, grid, targets, self.mixed())
        # No gradient flows through proposals, so a dropout sample of its own may make them.
        with torch.no_grad():
            masks = Masks.draw(model, model.dropout, torch.default_generator).to(self.device)
            outputs = list(map(ThinnedRpn(self.rpn.head, masks, self.dtype), maps))
            proposals = decode_proposals(outputs, anchors, sizes, settings.proposals)
            rois, labels, truth = sample_rois(proposals, targets, settings.rois)
        pooled = pyramid.pool(rois, model.roi_size).to(self.dtype).permute(0, 3, 1, 2)
        with self.mixed():
            hidden = self.roi_heads.box_head(pooled)
        logits, offsets = self.roi_heads.box_predictor(hidden.float())
        second = box_loss(logits, offsets, rois, labels, truth)
        sums, counts = (torch.stack(each) for each in zip(first, second, strict=True))  # (2, B)
        batch = sums.sum(dim=1) / counts.sum(dim=1).clamp(min=1)
        return batch.sum(), (sums / counts.clamp(min=1)).sum(dim=0)


def _modern(key: str) -> str:
    """The COCO file is older than torchvision's wrapping of these convolutions in blocks."""
    layer, _, kind = key.rpartition(".")
    if layer == "rpn.head.conv":
        return f"{layer}.0.0.{kind}"
    if layer.rpartition(".")[0] in ("backbone.fpn.inner_blocks", "backbone.fpn.layer_blocks"):
        return f"{layer}.0.{kind}"
    return key
