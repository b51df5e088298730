"""torchvision's Faster R-CNN, put together as in Schneegans et al."""

import math

import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork

from aldet.datasets.pixels import fitted_size
from aldet.detectors.backbones import build_body
from aldet.detectors.base import Detector, Size, Target
from aldet.detectors.rcnn.heads import DropoutBoxHead, DropoutRPNHead
from aldet.detectors.rcnn.roi_align import GatherRoIAlign
from aldet.records.sections import ModelSettings, TrainSettings

RATIOS = (0.5, 1.0, 2.0)


class Rcnn(FasterRCNN, Detector):
    backbone: BackboneWithFPN
    rpn: RegionProposalNetwork
    roi_heads: RoIHeads

    def __init__(self, settings: ModelSettings, class_names: list[str]) -> None:
        anchors = AnchorGenerator(settings.anchors, [RATIOS] * len(settings.anchors))
        channels, hidden, dropout = settings.channels, settings.hidden, settings.dropout
        trunk = BackboneWithFPN(*build_body(settings), out_channels=channels)
        if len(settings.anchors) == len(settings.strides):
            trunk.fpn.extra_blocks = None  # the pooled level
        super().__init__(
            trunk,
            rpn_anchor_generator=anchors,
            rpn_head=DropoutRPNHead(channels, anchors.num_anchors_per_location()[0], dropout),
            rpn_pre_nms_top_n_test=settings.proposals,
            rpn_post_nms_top_n_test=settings.proposals,
            box_head=DropoutBoxHead(channels * settings.roi_size**2, hidden, dropout),
            box_predictor=FastRCNNPredictor(hidden, len(class_names) + 1),
        )
        self.roi_heads.box_roi_pool = GatherRoIAlign(settings.strides, settings.roi_size)
        coarsest = settings.strides[-1]
        width, height = (math.ceil(side / coarsest) * coarsest for side in settings.image_size)
        self._anchors: list[Tensor] = []
        self.complete(settings, class_names, (height, width), [channels] * len(settings.anchors))

    def size_for(self, width: int, height: int) -> Size:
        width, height = fitted_size(width, height, self.settings.image_size)
        return height, width

    def maps(self, body: dict[str, Tensor]) -> list[Tensor]:
        return list(self.backbone.fpn(body).values())

    def image_list(self, sizes: list[Size]) -> ImageList:
        """torchvision's RPN reads only the shape of the batch that it is handed."""
        return ImageList(torch.empty(len(sizes), 0, *self.canvas), sizes)

    def anchors(self, levels: list[Tensor]) -> list[Tensor]:
        """(H * W * A, 4) a level."""
        if not self._anchors or self._anchors[0].device != self.device:
            (anchors,) = self.rpn.anchor_generator(self.image_list([self.canvas]), levels)
            per_cell = self.rpn.head.cls_logits.out_channels
            self._anchors = anchors.split([level[0, 0].numel() * per_cell for level in levels])
        return self._anchors

    def detection_loss(
        self, maps: list[Tensor], sizes: list[Size], targets: list[Target], settings: TrainSettings
    ) -> tuple[Tensor, Tensor | None]:
        self.rpn._pre_nms_top_n["training"] = settings.proposals
        self.rpn._post_nms_top_n["training"] = settings.proposals
        self.roi_heads.fg_bg_sampler.batch_size_per_image = settings.rois

        def of(part: slice) -> Tensor:
            features = {str(level): each[part] for level, each in enumerate(maps)}
            proposals, rpn = self.rpn(self.image_list(sizes[part]), features, targets[part])
            _, box = self.roi_heads(features, proposals, sizes[part], targets[part])
            return torch.stack([*rpn.values(), *box.values()]).sum()

        if self.loss_module is None:
            return of(slice(None)), None
        each = torch.stack([of(slice(i, i + 1)) for i in range(len(sizes))])
        return each.mean(), each
