"""The keys of params.yaml that the two papers' networks share."""

import re
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from aldet.records.errors import suggest
from aldet.records.sections import Below1, Count, ImageSize, ModelSettings, Precision, Section
from aldet.training.settings import LoopSettings

STAGE_STRIDES = [4, 8, 16, 32]  # of a ResNet's layer1 to layer4
BUILT_IN = ("tiny", "resnet18", "resnet34", "resnet50", "vgg16")
OWN_WEIGHTS = ("imagenet", "hub")  # both stand for those that a backbone is published with

ClassLoss = Literal["type1", "type2"]


class NetworkSettings(ModelSettings, extra="allow"):
    """Each network passes over the other's keys, so that `-S model.detector=` alone swaps them."""

    others: ClassVar[tuple[str, ...]] = ()

    backbone: str = "resnet18"
    weights: Annotated[str, Field(min_length=1)] = "imagenet"
    image_size: ImageSize = [640, 480]
    strides: Annotated[list[int], Field(min_length=1)] = [8, 16]
    anchors: list[Annotated[list[Count], Field(min_length=1)]] = [[16, 32], [64, 128]]
    channels: Count = 64
    dropout: Below1 = 0.125
    members: Count = 1
    loss_module: bool = False
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _shared_rules(self) -> Self:
        known = [*type(self).model_fields, *self.others]
        for key in self.model_extra or {}:
            if key not in known:
                raise ValueError(f"{key} is not a setting. {suggest(key, known)}".rstrip("."))
        if not set(self.strides) <= set(STAGE_STRIDES) or any(
            coarse != 2 * fine for fine, coarse in pairwise(self.strides)
        ):
            raise ValueError(f"strides must be consecutive ones of {STAGE_STRIDES}")
        if len(self.anchors) < len(self.strides):
            raise ValueError("anchors needs one list for each stride")
        if round(self.channels * (1 - self.dropout)) < 1:
            raise ValueError("dropout leaves no channel: lower it, or raise channels")
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", self.backbone):
            raise ValueError(
                f"backbone must be {', '.join(BUILT_IN)}, dinov2, a DINOv2's hub name or the name "
                "of a timm model. A file or folder goes in weights"
            )
        if self.backbone == "tiny" and self.weights in OWN_WEIGHTS:
            raise ValueError("the tiny backbone has no ImageNet weights: set weights to none")
        return self

    def other(self, key: str) -> Any:
        return (self.model_extra or {}).get(key)


class AugmentSettings(Section):
    probability: Annotated[float, Field(ge=0, le=1)] = 0.0
    brightness: Below1 = 0.2
    contrast: Below1 = 0.2
    noise: Below1 = 0.03
    ssd: bool = False


class NetworkTraining(LoopSettings):
    epochs: Count = 8
    class_loss: ClassLoss = "type1"
    frozen: Annotated[int, Field(ge=0, le=5)] = 5
    proposals: Count = 200
    rois: Annotated[int, Field(ge=4)] = 96  # a quarter are positive, and training needs one
    augment: AugmentSettings = AugmentSettings()

    @property
    def fixed_features(self) -> bool:
        """Whether an image's backbone maps are the same in every step."""
        return self.frozen == 5 and not (self.augment.probability or self.augment.ssd)
