"""What is known about a campaign. AP is in points, from 0 to 100."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from aldet.records.boxes import Floats
from aldet.records.budget import Budget

Z = 1.96  # standard errors on each side of a 95% interval


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # of the 95% interval
    high: float

    @classmethod
    def of(cls, values: Floats, least_error: float) -> Estimate:
        """From the value, followed by the same under each resample of the images."""
        value, margin = float(values[0]), Z * max(float(values[1:].std(ddof=1)), least_error)
        return cls(value, max(value - margin, 0), min(value + margin, 100))


@dataclass(frozen=True)
class Accuracy:
    """Of a round's detector, on the images that all rounds are compared on."""

    ap50: Estimate
    ap: Estimate
    classes: dict[str, Estimate]  # AP50


@dataclass(frozen=True)
class Cost:
    """Of a batch's images that came back, or of all until one does."""

    unit: Literal["boxes", "money"]  # boxes, unless the budget is in money
    expected: float | None
    true: float | None


@dataclass(frozen=True)
class Kept:
    """The pre-labels of the images that came back."""

    offered: int
    kept: int
    drawn: int  # all boxes in those images


@dataclass(frozen=True)
class RoundStatus:
    folder: Path
    method: str
    images: int
    held_out: int
    returned: int
    outstanding: list[str]  # the images that were handed out, and have no labels
    budget: Budget | None
    expected_boxes: float | None  # of the whole batch
    cost: Cost
    pre_labels: dict[str, Kept]  # by class
    labelled_boxes: int | None  # that there were before it
    accuracy: Accuracy | None = None
    unjudged: str = ""  # why it has no accuracy
    new: bool = False  # whether it has only just been selected

    @property
    def all_pre_labels(self) -> Kept:
        classes = self.pre_labels.values()
        offered, kept = sum(c.offered for c in classes), sum(c.kept for c in classes)
        return Kept(offered, kept, sum(c.drawn for c in classes))


@dataclass(frozen=True)
class Outlook:
    """Whether another round is likely to be worth its price."""

    verdict: Literal["worth it", "not worth it", "too early"]
    reason: str = ""  # why nothing can be projected
    gain: Estimate | None = None  # in AP50, projected
    boxes: float = 0  # that the round would add to the training set


@dataclass(frozen=True)
class Status:
    rounds: list[RoundStatus]  # the earliest first
    judged_on: int  # held-out images
    outlook: Outlook
    boxes: dict[str, int] = field(default_factory=dict)  # of each class, in those images
    page: Path | None = None
    moved: list[Path] = field(default_factory=list)  # the last round's inputs that are gone
