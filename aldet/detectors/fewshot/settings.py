"""The default detector's keys in params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from aldet.records.sections import Below1, ImageSize, ModelSettings, Positive, Precision, Whole
from aldet.training.settings import LoopSettings, Optimiser


class FewShotSettings(ModelSettings):
    weights: Literal["hub"] = Field("hub", description="those of the two models named below")
    backbone: str = Field("facebook/dinov2-small", description="a DINOv2, by hub name or folder")
    image_size: ImageSize = Field([448, 336], description="images are scaled to this many pixels")
    prior: str | None = Field(
        "facebook/detr-resnet-50", description="helps with the classes that it knows; or null"
    )
    prior_size: ImageSize = Field([512, 384], description="images are scaled to fit this for it")
    class_map: dict[str, str] = Field({}, description="the prior's class: your class")
    channels: Annotated[int, Field(ge=16, multiple_of=16)] = Field(64, description="of the head")
    dropout: Below1 = Field(0.1, description="of the head's input channels")
    precision: Precision | Literal["int8"] = Field(
        "mixed", description="bfloat16 in those two, where it is fast; int8 trades AP for speed"
    )

    @property
    def float_precision(self) -> Precision:
        """Of all that does not run in int8."""
        return "mixed" if self.precision == "int8" else self.precision


class FewShotTraining(LoopSettings):
    epochs: Whole = 10
    min_steps: Whole = Field(1000, description="small sets get more epochs, to reach this")
    optimiser: Optimiser = Field("muon", description="or adamw, ranger or sgd")
    lr: Positive = 0.003
    max_norm: Positive | None = Field(5.0, description="of the gradient; or null")
    warmup: Whole = Field(30, description="steps over which the rate rises")
    pseudo_labels: Whole = Field(0, description="unlabelled images to learn from too, at most")
