"""Which detection belongs to which label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aldet.audit.pairs import Pairs, best, largest, matched, overlapping
from aldet.audit.suspects import NONE
from aldet.records.boxes import Bools, Floats, Ints
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

LEAST_SCORE = 0.01  # of a detection that is read
LEAST_OBJECT = 0.05  # the confidence from which a detection may be an object
SAME_OBJECT = 0.7  # the IoU from which two detections are one, whatever their classes
NEAR, ON = 0.2, 0.5  # the IoUs from which a detection may belong to a label, and lies on it


@dataclass(frozen=True)
class Comparison:
    """N labels and D detections of the same images. In each pair, `a` is the label."""

    labels: Labels
    found: Predictions

    @cached_property
    def touching(self) -> Pairs:
        return overlapping(self.labels, self.found)

    @cached_property
    def on(self) -> Pairs:
        """The detections that lie on each label, unless that is a crowd or difficult."""
        return self.touching[(self.touching.iou > ON) & self.labels.counted[self.touching.a]]

    @cached_property
    def agreement(self) -> float:
        """The share of the labels on which the best detection has their class.

        Images without any detection are left out, since a file may be about one split alone.
        """
        asked = self.labels.counted & np.isin(self.labels.image, self.found.image)
        top = self.on[best(self.found.scores[self.on.b], self.on.a)]
        return float(self.alike(top).sum() / max(1, int(asked.sum())))

    @cached_property
    def confidence(self) -> Floats:
        """(D,) in any class. It is 0 if a better detection is of the same object."""
        found = self.found
        rows = np.flatnonzero(found.scores >= LEAST_OBJECT)
        columns = found.image[rows], found.boxes[rows], found.classes[rows], found.scores[rows]
        likely = Predictions(found.ids, *columns)
        place = np.argsort(np.argsort(-likely.scores, kind="stable"))
        same = overlapping(likely, likely, SAME_OBJECT)
        same = same[place[same.a] < place[same.b]]
        rivals = same[likely.classes[same.a] != likely.classes[same.b]]
        doubt = 1 - likely.scores  # a product: by a sum, two guesses would make a certainty
        np.multiply.at(doubt, rivals.a, doubt[rivals.b])
        doubt[same.b] = 1
        return largest(1 - doubt, rows, len(found.scores))

    @cached_property
    def matches(self) -> Pairs:
        """Labels and their objects. Another class will do, since the label's may be wrong."""
        near = self.touching[(self.touching.iou > NEAR) & (self.confidence[self.touching.b] > 0)]
        near = near[(self.alike(near) | (near.iou > ON)) & ~self.labels.crowd[near.a]]
        return matched(near, near.iou * self.confidence[near.b] * (1 + self.alike(near)))

    @cached_property
    def label_of(self) -> Ints:
        """(D,) each detection's match, or NONE."""
        rows = np.full(len(self.found.scores), NONE)
        rows[self.matches.b] = self.matches.a
        return rows

    @cached_property
    def neighbours(self) -> Pairs:
        """Labels and the objects that they touch, but are not matched to."""
        pairs = self.touching
        return pairs[(pairs.a != self.label_of[pairs.b]) & (self.confidence[pairs.b] > 0)]

    def alike(self, pairs: Pairs) -> Bools:
        """Whether the two are of one class."""
        same: Bools = self.labels.classes[pairs.a] == self.found.classes[pairs.b]
        return same

    def fellows(self, image: Ints, classes: Ints, without: Ints) -> Ints:
        """How many labels each image has of each class, without one of the labels, or NONE."""
        labels, width = self.labels, len(self.labels.class_names)
        keys, asked = np.sort(labels.image * width + labels.classes), image * width + classes
        count = np.searchsorted(keys, asked, "right") - np.searchsorted(keys, asked)
        others: Ints = count - ((without != NONE) & (labels.classes[without] == classes))
        return others
