"""What a detector says about one image, and what a utility may ask of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import cached_property

import numpy as np

from aldet.records.boxes import Bools, Floats, Ints, iou
from aldet.records.clusters import Clusters, cluster


class Need(Flag):
    NOTHING = 0
    DETECTIONS = auto()  # boxes, classes and confidences
    DISTRIBUTIONS = auto()  # each detection's probability of every class
    DROPOUT = auto()  # several samples of one image that differ
    OBJECTNESS = auto()
    CONSENSUS = auto()
    SPREADS = auto()
    EMBEDDING = auto()
    LOSS = auto()
    SUPPORT = auto()  # this and the next two add to DETECTIONS
    FEATURES = auto()
    VIEWS = auto()
    PICTURE = auto()  # the one kind that takes no model


LEAST_CONFIDENCE = 0.05  # of a detection that a strategy gets to see
UNCERTAINTIES = ("loc_aleatoric", "loc_epistemic", "cls_aleatoric", "cls_epistemic")


@dataclass(frozen=True)
class Request:
    """What a predictor is asked for. It need compute nothing else."""

    needs: Need
    passes: int = 0  # dropout samples; with 0 there is one pass, with dropout off
    seed: int = 0  # of their masks
    for_ap: bool = False  # whether detections below LEAST_CONFIDENCE are of use too


@dataclass(frozen=True)
class Detections:
    """One pass over one image, after non-maximum suppression, best first."""

    boxes: Floats  # (N, 4), in the image's own pixels
    classes: Ints  # (N,), counted from 0
    scores: Floats  # (N,): the confidence in each detection's own class
    probabilities: Floats | None = None  # (N, K), with background in column 0
    support: Ints | None = None  # (N,): the boxes before suppression that overlap each by half

    @classmethod
    def of_distributions(cls, boxes: Floats, classes: Ints, probabilities: Floats) -> Detections:
        scores = probabilities[np.arange(len(classes)), classes + 1]
        return cls(boxes, classes, scores, probabilities)

    @property
    def distributions(self) -> Floats:
        """`probabilities`, or from a detector without them (N, 2): not this class, and this."""
        if self.probabilities is None:
            return np.column_stack([1 - self.scores, self.scores])
        return self.probabilities

    def __getitem__(self, rows: Ints | Bools | slice) -> Detections:
        columns = {name: each[rows] for name, each in vars(self).items() if each is not None}
        return Detections(**columns)

    def supported_by(self, candidates: Floats) -> Detections:
        return replace(self, support=(iou(self.boxes[:, None], candidates) >= 0.5).sum(axis=1))


@dataclass(frozen=True)
class View:
    """An altered copy of the image, in its own pixels."""

    expected: Floats  # (N, 4): where the original's detections have moved to
    found: Detections


@dataclass(frozen=True)
class Evidence:
    """T dropout samples of one image. What the utility did not ask for is empty."""

    samples: tuple[Detections, ...] = ()
    # For each pyramid level (T, anchors, height, width): P(object), without the padding.
    objectness: tuple[Floats, ...] = ()
    min_cluster_size: int = 1
    consensus: Detections | None = None  # from the mean over samples or members, before NMS
    spreads: Floats | None = None  # (N, 4): the UNCERTAINTIES of the one sample's detections
    embedding: Floats | None = None  # (D,)
    loss: float | None = None  # as the loss module predicts it
    features: Floats | None = None  # (N, D): at the centre of each of the one sample's detections
    views: tuple[View, ...] = ()
    picture: Floats | None = None  # (height, width) of grey levels from 0 to 1

    def keeping(self, rows_of: Callable[[Detections], Ints]) -> Evidence:
        """With only some of the detections of each pass."""
        rows = [rows_of(sample) for sample in self.samples]
        first = rows[0] if rows else slice(None)  # spreads, features and views are of that sample
        return replace(
            self,
            samples=tuple(sample[own] for sample, own in zip(self.samples, rows, strict=True)),
            consensus=self.consensus[rows_of(self.consensus)] if self.consensus else None,
            spreads=None if self.spreads is None else self.spreads[first],
            features=None if self.features is None else self.features[first],
            views=tuple(View(v.expected[first], v.found[rows_of(v.found)]) for v in self.views),
        )

    @cached_property
    def clusters(self) -> Clusters:
        """The samples' detections, grouped into objects."""
        return cluster(
            np.concatenate([sample.boxes for sample in self.samples]),
            np.concatenate([sample.distributions for sample in self.samples]),
            self.min_cluster_size,
        )

    @cached_property
    def pixels(self) -> Floats:
        """(T, P): every pixel of every objectness map."""
        return np.hstack([level.reshape(len(level), -1) for level in self.objectness])
