"""SSD's settings, and its entry in the table of detectors."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from aldet.detectors.networks.family import NETWORKS_GIVE, NetworkDetector
from aldet.detectors.networks.settings import NetworkSettings
from aldet.records.evidence import Need

if TYPE_CHECKING:
    from aldet.detectors.networks.backbones import Architecture
    from aldet.detectors.ssd.network import Ssd


class SsdSettings(NetworkSettings):
    others: ClassVar = ("hidden", "roi_size", "proposals")

    head: Literal["plain", "gmm", "eff"] = "plain"
    components: Annotated[int, Field(ge=1, le=64)] = 4

    @model_validator(mode="after")
    def _own_rules(self) -> Self:
        if self.weights == "coco":
            raise ValueError("the coco weights are a Faster R-CNN: set weights to imagenet")
        square = self.image_size in ([300, 300], [512, 512])
        if self.backbone == "vgg16" and not (square and len(self.anchors) == 6):
            raise ValueError(
                "vgg16 needs image_size [300, 300] or [512, 512], and six lists of anchors"
            )
        return self


class SingleShot(NetworkDetector):
    Model = SsdSettings
    gives = NETWORKS_GIVE | Need.SPREADS
    settings: SsdSettings

    def build(self, classes: list[str], architecture: Architecture) -> Ssd:
        from aldet.detectors.ssd.network import Ssd

        return Ssd(self.settings, classes, architecture)
