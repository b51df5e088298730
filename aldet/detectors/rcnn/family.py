"""Faster R-CNN's settings, and its entry in the table of detectors."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import model_validator

from aldet.detectors.networks.family import NETWORKS_GIVE, NetworkDetector
from aldet.detectors.networks.settings import STAGE_STRIDES, NetworkSettings
from aldet.detectors.sizing import refuse_shrunk
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need
from aldet.records.sections import Count
from aldet.training.job import TrainingJob

if TYPE_CHECKING:
    from aldet.detectors.networks.backbones import Architecture, Weights
    from aldet.detectors.networks.network import Network
    from aldet.detectors.rcnn.network import Rcnn


class RcnnSettings(NetworkSettings):
    others: ClassVar = ("head", "components")

    hidden: Count = 256
    roi_size: Count = 5
    proposals: Count = 100

    @model_validator(mode="after")
    def _own_rules(self) -> Self:
        if self.backbone == "vgg16" or self.other("head") not in (None, "plain"):
            raise ValueError("vgg16 and mixture heads are for SSD: set detector to ssd")
        if len(self.anchors) > len(self.strides) + 1:
            raise ValueError("anchors may have only one list more than strides, for a pooled level")
        if len({len(sizes) for sizes in self.anchors}) > 1:
            raise ValueError("anchors must list as many sizes for every level")
        if round(self.hidden * (1 - self.dropout)) < 1:
            raise ValueError("dropout leaves no channel: lower it, or raise hidden")
        if self.weights == "coco" and not self._is_torchvisions:
            raise ValueError(
                "the coco weights fit only backbone resnet50 with strides [4, 8, 16, 32], one "
                "anchor size a level, channels 256, hidden 1024 and roi_size 7: use those, or "
                "set weights to imagenet"
            )
        return self

    @property
    def _is_torchvisions(self) -> bool:
        trunk = self.backbone == "resnet50" and self.strides == STAGE_STRIDES
        widths = (len(self.anchors[0]), self.channels, self.hidden, self.roi_size)
        return trunk and widths == (1, 256, 1024, 7)


class FasterRcnn(NetworkDetector):
    Model = RcnnSettings
    gives = NETWORKS_GIVE | Need.OBJECTNESS
    dropout_in_one_pass = True  # as in Schneegans et al.
    settings: RcnnSettings

    def build(self, classes: list[str], architecture: Architecture) -> Rcnn:
        from aldet.detectors.rcnn.network import Rcnn

        return Rcnn(self.settings, classes, architecture)

    def fit(self, start: Checkpoint, job: TrainingJob) -> Checkpoint:
        refuse_shrunk(job.images, job.labels, self.settings.image_size, stretch=False)
        return super().fit(start, job)

    def fetch(self, network: Network, folder: Path) -> Weights:
        from aldet.detectors.rcnn.coco import download_coco, for_default_eps, is_coco_file

        if self.settings.weights == "coco":
            return download_coco()
        given = super().fetch(network, folder)
        return for_default_eps(given) if is_coco_file(folder / self.settings.weights) else given
