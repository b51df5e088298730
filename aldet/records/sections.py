"""The sections of params.yaml. Each part of the library is handed only its own."""

import math
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from aldet.records.budget import PER_BOX, PER_IMAGE, Prices

Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[float, Field(gt=0)]
Below1 = Annotated[float, Field(ge=0, lt=1)]
Side = Annotated[int, Field(ge=32, le=8192)]

ClassSet = Literal["data", "paper", "official", "three"]

ClassLoss = Literal["type1", "type2"]

STAGE_STRIDES = [4, 8, 16, 32]  # of a ResNet's layer1 to layer4


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSettings(Section):
    name: Annotated[str, Field(min_length=1)]
    path: Annotated[str, Field(min_length=1)]
    labels: str | list[str] | None
    classes: ClassSet
    linked: dict[Annotated[str, Field(pattern=r"^link\d+$")], str] = {}

    @property
    def label_paths(self) -> list[str]:
        """Relative to `path`."""
        return [self.labels] if isinstance(self.labels, str) else self.labels or [""]


class GenerateSettings(Section):
    train: Whole
    val: Whole
    seed: Seed


class SplitSettings(Section):
    test: Count
    pool: Count | None
    val: Whole | None
    trainval: bool
    test_on: Literal["test", "val"]
    draw_test: bool = True
    skip_empty: bool
    shuffle: bool
    group: str | None
    seed: Seed


class ModelSettings(Section):
    detector: Literal["faster_rcnn", "ssd"]
    backbone: Literal["tiny", "resnet18", "resnet34", "resnet50", "vgg16"]
    weights: Annotated[str, Field(min_length=1)]
    image_size: Annotated[list[Side], Field(min_length=2, max_length=2)]
    strides: Annotated[list[int], Field(min_length=1)]
    anchors: list[Annotated[list[Count], Field(min_length=1)]]
    channels: Count
    hidden: Count
    roi_size: Count
    proposals: Count
    dropout: Below1
    head: Literal["plain", "gmm", "eff"]
    components: Annotated[int, Field(ge=1, le=64)]
    members: Count
    loss_module: bool
    precision: Literal["float32", "mixed"] = "float32"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not set(self.strides) <= set(STAGE_STRIDES) or any(
            coarse != 2 * fine for fine, coarse in pairwise(self.strides)
        ):
            raise ValueError(f"strides must be consecutive ones of {STAGE_STRIDES}")
        if len(self.anchors) < len(self.strides):
            raise ValueError("anchors needs one list for each stride")
        if self.detector == "ssd":
            self._check_ssd()
        else:
            self._check_rcnn()
        if round(min(self.channels, self.hidden) * (1 - self.dropout)) < 1:
            raise ValueError("dropout leaves no channel: lower it, or raise channels and hidden")
        if self.backbone == "tiny" and self.weights == "imagenet":
            raise ValueError("the tiny backbone has no ImageNet weights: set weights to none")
        if self.weights == "coco" and not self._is_torchvisions:
            raise ValueError(
                "the coco weights fit only backbone resnet50 with strides [4, 8, 16, 32], one "
                "anchor size a level, channels 256, hidden 1024 and roi_size 7: use those, or "
                "set weights to imagenet"
            )
        return self

    def _check_rcnn(self) -> None:
        if self.backbone == "vgg16" or self.head != "plain":
            raise ValueError("vgg16 and mixture heads are for SSD: set detector to ssd")
        if len(self.anchors) > len(self.strides) + 1:
            raise ValueError("anchors may have only one list more than strides, for a pooled level")
        if len({len(sizes) for sizes in self.anchors}) > 1:
            raise ValueError("anchors must list as many sizes for every level")

    def _check_ssd(self) -> None:
        if self.weights == "coco":
            raise ValueError("the coco weights are a Faster R-CNN: set weights to imagenet")
        square = self.image_size in ([300, 300], [512, 512])
        if self.backbone == "vgg16" and not (square and len(self.anchors) == 6):
            raise ValueError(
                "vgg16 needs image_size [300, 300] or [512, 512], and six lists of anchors"
            )

    @property
    def _is_torchvisions(self) -> bool:
        widths = (len(self.anchors[0]), self.channels, self.hidden, self.roi_size)
        return (self.backbone, self.strides, widths) == (
            "resnet50",
            STAGE_STRIDES,
            (1, 256, 1024, 7),
        )


class AugmentSettings(Section):
    probability: Annotated[float, Field(ge=0, le=1)]
    brightness: Below1
    contrast: Below1
    noise: Below1
    ssd: bool


class TrainSettings(Section):
    epochs: Count
    min_steps: Whole
    batch: Count
    optimiser: Literal["ranger", "sgd"]
    lr: Positive
    eps: Positive
    beta2: Annotated[float, Field(ge=0.9, lt=1)]
    schedule: Literal["constant", "cosine"]
    max_norm: Positive | None
    warmup: Whole
    drops: list[Below1]
    class_loss: ClassLoss
    frozen: Annotated[int, Field(ge=0, le=5)]
    proposals: Count
    rois: Annotated[int, Field(ge=4)]  # a quarter are positive, and training needs one
    augment: AugmentSettings
    at_once: Count | None = None
    processes: Count = 1

    @property
    def part_size(self) -> int:
        """The images in one forward pass."""
        return min(self.at_once or self.batch, math.ceil(self.batch / self.processes))

    @property
    def fixed_features(self) -> bool:
        """Whether an image's backbone maps are the same in every step."""
        return self.frozen == 5 and not (self.augment.probability or self.augment.ssd)


class AcquireSettings(Section):
    first: Count
    first_by: Literal["random", "model"]
    batch: Count
    unit: Literal["images", "boxes", "money"] = "images"
    price_image: Annotated[float, Field(ge=0)] = 0.0
    price_box: Annotated[float, Field(ge=0)] = 0.0

    @model_validator(mode="after")
    def _priced(self) -> Self:
        if (self.unit == "money") != bool(self.price_image or self.price_box):
            raise ValueError("set unit to money and give price_image or price_box, or do neither")
        return self

    @property
    def prices(self) -> Prices:
        named = {"images": PER_IMAGE, "boxes": PER_BOX}
        return named.get(self.unit, Prices(self.price_image, self.price_box))

    def total(self, cycle: int) -> int:
        """The budget up to and with this cycle."""
        return self.first + cycle * self.batch


class ScoreSettings(Section):
    samples: Count
    min_cluster_size: Count


class EvaluateSettings(Section):
    split: Literal["test", "val"]
    metric: Literal["coco", "voc07"]
    skip_classes: list[str]


class StopSettings(Section):
    target_ap50: Annotated[float, Field(gt=0, le=1)] | None
    images: Count | None
