"""Likely label errors, as one table."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from aldet.datasets.raw import RawBox
from aldet.records.boxes import Floats, Ints, iou

KINDS = MISSING, WRONG_CLASS, BADLY_PLACED, DOUBLED = (
    "missing",
    "wrong class",
    "badly placed",
    "doubled",
)
NONE = -1


@dataclass(frozen=True)
class Doubts:
    """N doubts of one kind."""

    log_odds: Floats  # that it is an error
    label: Ints  # a row of the labels, or NONE for a missing one
    other: Ints  # what speaks against it: a row of the detections, or a doubled label's twin

    def __getitem__(self, rows: Ints) -> Doubts:
        return Doubts(self.log_odds[rows], self.label[rows], self.other[rows])

    @property
    def scores(self) -> Floats:
        scores: Floats = expit(self.log_odds)
        return scores


@dataclass(frozen=True)
class Suspect:
    image: str
    score: float  # from 0 to 1
    kind: str
    label: RawBox | None  # the one in doubt
    other: RawBox  # the detection that speaks against it, or a doubled label's twin

    @property
    def box(self) -> RawBox:
        return self.label or self.other

    @property
    def reason(self) -> str:
        own, other = self.box.category, self.other.category
        overlap = iou(np.array(self.box.corners), np.array(self.other.corners))
        if self.kind == DOUBLED:
            twins = f"Two {own} labels" if own == other else f"Labels of {own} and of {other}"
            return f"{twins} overlap by {overlap:.0%}."
        sees = f"detector sees {other} with a confidence of {self.other.score:.2f}"
        if self.kind == MISSING:
            return f"Nothing is labelled where the {sees}."
        if self.kind == WRONG_CLASS:
            return f"The label says {own}, but the {sees}."
        return f"The {sees}, but its box and the label overlap by only {overlap:.0%}."
