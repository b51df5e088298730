"""torchvision's Faster R-CNN, put together as in Schneegans et al."""

import math

import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList

from aldet.detectors.heads import DropoutBoxHead, DropoutRPNHead
from aldet.detectors.roi_align import GatherRoIAlign
from aldet.detectors.trunk import build_trunk
from aldet.records.sections import ModelSettings

RATIOS = (0.5, 1.0, 2.0)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Size = tuple[int, int]  # height and width, without padding


class Detector(FasterRCNN):
    """Every image is padded to the same canvas, so its result never depends on its batch."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: ModelSettings, class_names: list[str]) -> None:
        anchors = AnchorGenerator(settings.anchors, [RATIOS] * len(settings.anchors))
        channels, hidden, dropout = settings.channels, settings.hidden, settings.dropout
        super().__init__(
            build_trunk(settings, frozen_norm=settings.weights != "none"),
            rpn_anchor_generator=anchors,
            rpn_head=DropoutRPNHead(channels, anchors.num_anchors_per_location()[0], dropout),
            rpn_pre_nms_top_n_test=settings.proposals,
            rpn_post_nms_top_n_test=settings.proposals,
            box_head=DropoutBoxHead(channels * settings.roi_size**2, hidden, dropout),
            box_predictor=FastRCNNPredictor(hidden, len(class_names) + 1),
        )
        self.roi_heads.box_roi_pool = GatherRoIAlign(settings.strides, settings.roi_size)
        self.settings, self.class_names = settings, class_names
        coarsest = settings.strides[-1]
        width, height = (math.ceil(side / coarsest) * coarsest for side in settings.image_size)
        self.canvas: Size = (height, width)
        # Buffers, so that the input normalisation travels with the weights.
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1))

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def body_features(self, images: list[Tensor]) -> dict[str, Tensor]:
        """(3, h, w) in 0..255 an image -> the backbone's maps, before the pyramid."""
        height, width = self.canvas
        shape = (len(images), height, width, 3)  # channels last: convolutions run faster
        batch = torch.zeros(shape, device=self.device).permute(0, 3, 1, 2)
        for slot, image in zip(batch, images, strict=True):
            normalised = (image.to(self.device) / 255 - self.mean) / self.std
            slot[:, : image.shape[1], : image.shape[2]] = normalised
        features: dict[str, Tensor] = self.backbone.body(batch)
        return features

    def image_list(self, sizes: list[Size]) -> ImageList:
        """torchvision's RPN reads only the shape of the batch that it is handed."""
        return ImageList(torch.empty(len(sizes), 0, *self.canvas), sizes)

    def losses(
        self, body: dict[str, Tensor], sizes: list[Size], targets: list[dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        features = self.backbone.fpn(body)
        proposals, rpn_losses = self.rpn(self.image_list(sizes), features, targets)
        _, box_losses = self.roi_heads(features, proposals, sizes, targets)
        return {**rpn_losses, **box_losses}

    def set_training_samples(self, proposals: int, rois: int) -> None:
        self.rpn._pre_nms_top_n["training"] = self.rpn._post_nms_top_n["training"] = proposals
        self.roi_heads.fg_bg_sampler.batch_size_per_image = rois


def on_best_device(detector: Detector) -> Detector:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    detector.to(device, memory_format=torch.channels_last)
    return detector
