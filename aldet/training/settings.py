"""The keys of params.yaml's train section that the loop reads."""

import math
from typing import Annotated, Literal

from pydantic import Field

from aldet.records.sections import Below1, Count, Positive, TrainSettings, Whole

Optimiser = Literal["adamw", "muon", "ranger", "sgd"]


class LoopSettings(TrainSettings):
    epochs: Whole = 10
    min_steps: Whole = Field(0, description="small sets get more epochs, to reach this")
    batch: Count = 2
    at_once: Count | None = Field(None, description="most images in one pass, to save memory")
    optimiser: Optimiser = Field("adamw", description="or muon, ranger or sgd")
    lr: Positive = 1e-4
    eps: Positive = Field(1e-8, description="the optimiser's epsilon")
    beta2: Annotated[float, Field(ge=0.9, lt=1)] = Field(0.99, description="second-moment decay")
    schedule: Literal["constant", "cosine"] = Field("cosine", description="or constant")
    max_norm: Positive | None = Field(1.0, description="of the gradient; or null")
    warmup: Whole = Field(0, description="steps over which the rate rises")
    drops: list[Below1] = Field([], description="shares of the steps that divide the rate by 10")

    @property
    def micro_batch(self) -> int:
        """The images in one forward pass."""
        return min(self.at_once or self.batch, math.ceil(self.batch / self.processes))

    def steps(self, images: int) -> int:
        return max(self.epochs * math.ceil(images / self.batch), self.min_steps)
