"""The sections of params.yaml. Each part of the library is handed only its own."""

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

ImageSize = Annotated[list[Side], Field(min_length=2, max_length=2)]  # width and height
Precision = Literal["float32", "mixed"]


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
    """Each family of detectors adds its own keys to this section and the next."""

    detector: str
    weights: Annotated[str, Field(min_length=1)] = "none"  # DVC tracks the file of this name


class TrainSettings(Section):
    processes: Count = Field(1, description="more share the work under torchrun, with a GPU each")


class AcquireSettings(Section):
    first: Count
    first_by: Literal["random", "model"]
    batch: Count
    unit: Literal["images", "boxes", "money"] = "images"
    price_image: Annotated[float, Field(ge=0)] = 0.0
    price_box: Annotated[float, Field(ge=0)] = 0.0
    near: Annotated[float, Field(ge=0, le=1)] | None = None  # None lets even copies be labelled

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
    samples: Annotated[int, Field(ge=1, le=100)] = 10  # clustering grows with their square
    min_cluster_size: Count = 1


class EvaluateSettings(Section):
    split: Literal["test", "val"]
    metric: Literal["coco", "voc07"]
    skip_classes: list[str]
    difficulty: bool = True


class StopSettings(Section):
    target_ap50: Annotated[float, Field(gt=0, le=1)] | None
    images: Count | None
