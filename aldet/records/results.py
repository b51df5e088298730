"""What a run measures. `Run` is stored as metrics/run.json, and is all that reports read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aldet.records.boxes import Floats

# Counts of images or boxes by attribute and value, in display order: {"weather": {"clear": 12}}.
# The attributes are "class", "size" and whatever else the data has.
Histograms = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Precision:
    """Average precision as a fraction of 1, and the number of true boxes it rests on."""

    ap50: float
    ap: float
    boxes: int
    ap75: float


@dataclass(frozen=True)
class Resampled:
    """AP under each of the fixed resamples of a split's images, in 16 bits to keep runs small."""

    ap50: bytes
    ap: bytes

    @classmethod
    def of(cls, ap50: Floats, ap: Floats) -> Resampled:
        return cls(*((each * 0xFFFF).round().astype("<u2").tobytes() for each in (ap50, ap)))

    def values(self, metric: str) -> Floats:
        """(resamples,) of "ap50" or "ap", as fractions of 1."""
        return np.asarray(np.frombuffer(getattr(self, metric), "<u2") / 0xFFFF)


@dataclass(frozen=True)
class Evaluation:
    """One model on one split. Classes and slices without a true box are left out."""

    overall: Precision
    classes: dict[str, Precision]
    slices: dict[str, dict[str, Precision]]  # attribute, then value
    # The paper's Figure 5. TPgt and FN are shares of the true boxes;
    # TPpred, CLS, LOC, BOTH, DUP and BKG are shares of the predictions.
    shares: dict[str, float]
    dap: dict[str, float]  # TIDE: AP50 gained by fixing CLS, LOC, BOTH, DUP, BKG or MISS
    # Only a study's evaluations have these, from format 3. A run keeps its last cycle's classes.
    resampled: Resampled | None = None
    resampled_classes: dict[str, Resampled] = field(default_factory=dict)


@dataclass(frozen=True)
class Seconds:
    """Compute spent in one cycle, without process start-up."""

    score: float
    train: float
    evaluate: float


@dataclass(frozen=True)
class Cycle:
    cycle: int
    images: int  # labelled so far
    boxes: int  # labelled so far
    seconds: Seconds  # this cycle alone
    batch: list[str]  # the images chosen in this cycle, best first
    tied_share: float  # of the batch, chosen by lot among equal scores
    histograms: Histograms  # of the batch
    evaluation: Evaluation


@dataclass(frozen=True)
class Fingerprint:
    """Digests that tell whether two runs can be compared."""

    data: str  # the images, labels and splits, wherever they lie on disk
    weights: str  # those that each training starts from
    code: str  # all that strategies share, from reading the data to evaluating
    strategies: str  # the code of this run's strategy; before format 3, that of all strategies
    detector: str = ""  # the code of a detector from a plugin file


@dataclass(frozen=True)
class Run:
    strategy: str
    seed: int
    data: str  # its name in figures; says "generated" where it is
    fingerprint: Fingerprint
    settings: dict[str, Any]  # params.yaml
    design: dict[str, Any]  # what the strategy itself changed in the model section
    pool_images: int
    pool_boxes: int
    pool_histograms: Histograms
    parameters: int  # of the last model, with all of an ensemble's members
    forward_seconds: float  # of one member, from an image's file to its detections
    cycles: list[Cycle]
    ended: str | None  # why the run stopped before its last listed cycle
    device: str = ""  # that trained its models, such as "cuda in bfloat16"; empty if not known
    version: str = ""  # of the aldet that ran it; empty before format 3


@dataclass(frozen=True)
class Difficulty:
    """The final model's AP50 on each pool image that has a box: final/difficulty.json."""

    ap50: dict[str, float]


@dataclass(frozen=True)
class Example:
    """A pool image as the last scoring saw it."""

    image: str
    score: float
    highest: bool  # else it is among the lowest scored
    picture: str  # a JPEG file beside the index; nothing is drawn on it
    heat: str | None  # a greyscale PNG of the same size: objectness BALD, with 255 for `heat_max`
    heat_max: float
    boxes: list[tuple[float, float, float, float]]  # corners in the picture's pixels
    classes: list[str]
    utilities: list[float] | None  # of each box; None if the strategy does not value boxes
    spreads: list[list[float]] | None = None  # of each box: a mixture head's four uncertainties


@dataclass(frozen=True)
class Examples:
    """The index aldet-build/final/examples.json. It is empty for a strategy that asks no model."""

    examples: list[Example]
