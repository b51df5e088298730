"""The odds of each kind of error.

A detector disagrees with good labels too: on small objects, in crowds, between similar classes.
So a disagreement counts by how rare it is in this data set, among cases like it. If a share e
of the labels is wrong, and the detector agrees in such cases with odds of k to 1, then one that
does not agree is an error with odds of about e * k.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aldet.audit.pairs import Pairs, best, largest, matched, overlapping
from aldet.audit.reliability import ERROR_RATE, error_odds, fit, logit
from aldet.audit.suspects import BADLY_PLACED, DOUBLED, MISSING, NONE, WRONG_CLASS, Doubts
from aldet.records.boxes import Bools, Floats, Ints, area
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

LEAST_SCORE = 0.01  # of a detection that is read
LEAST_OBJECT = 0.05  # the confidence from which a detection may be an object
SAME_OBJECT = 0.7  # the IoU from which two detections are one, whatever their classes
NEAR, ON = 0.2, 0.5  # the IoUs from which a detection may belong to a label, and lies on it
LOOSE = 0.65  # the IoU around which a box stops being merely imprecise


@dataclass(frozen=True)
class Comparison:
    """Labels and out-of-sample detections of the same images, in the same classes."""

    labels: Labels
    found: Predictions

    def doubts(self) -> dict[str, Doubts]:
        return {
            MISSING: self.missing(),
            WRONG_CLASS: self.wrong_class(),
            BADLY_PLACED: self.badly_placed(),
            DOUBLED: self.doubled(),
        }

    @cached_property
    def touching(self) -> Pairs:
        """Labels and the detections that overlap them."""
        return overlapping(self.labels, self.found)

    @cached_property
    def agreement(self) -> float:
        """The share of the labels on which the best detection has their class."""
        on = self.touching[self.touching.iou > ON]
        top = on[best(self.found.scores[on.b], on.a)]
        agreed = self._same_class(top) & self.labels.counted[top.a]
        return float(agreed.sum() / self.labels.counted.sum())

    @cached_property
    def confidence(self) -> Floats:
        """Each detection's, summed over classes. It is 0 if a better one is of the same object."""
        found = self.found
        rows = np.flatnonzero(found.scores >= LEAST_OBJECT)
        columns = found.image, found.boxes, found.classes, found.scores
        likely = Predictions(found.ids, *(each[rows] for each in columns))
        place = np.argsort(np.argsort(-likely.scores, kind="stable"))
        same = overlapping(likely, likely, SAME_OBJECT)
        same = same[place[same.a] < place[same.b]]
        rivals = same[likely.classes[same.a] != likely.classes[same.b]]
        total = likely.scores + np.bincount(rivals.a, likely.scores[rivals.b], len(rows))
        total[same.b] = 0
        return largest(total.clip(0, 1), rows, len(found.scores))

    @cached_property
    def matches(self) -> Pairs:
        """Labels and their objects. Another class will do, since the label's may be wrong."""
        near = self.touching[(self.touching.iou > NEAR) & (self.confidence[self.touching.b] > 0)]
        near = near[self._same_class(near) | (near.iou > ON)]
        near = near[~self.labels.crowd[near.a]]
        return matched(near, near.iou * self.confidence[near.b] * (1 + self._same_class(near)))

    def missing(self) -> Doubts:
        """An object without a label, where such objects nearly always have one."""
        labels, found, count = self.labels, self.found, len(self.found.scores)
        own = np.full(count, NONE)
        own[self.matches.b] = self.matches.a
        others = self.touching[self.touching.a != own[self.touching.b]]
        alike, shared = self._same_class(others), others.shared(labels, found)
        inside = shared / area(found.boxes)[others.b]
        around = shared / area(labels.boxes)[others.a]
        ignored = np.where(labels.crowd[others.a], inside, others.iou) * ~labels.counted[others.a]
        rows = np.flatnonzero((self.confidence > 0) & (largest(ignored, others.b, count) <= ON))

        def most(values: Floats) -> Floats:
            return largest(values, others.b, count)[rows]

        labelled, sure = own[rows] != NONE, logit(self.confidence[rows])
        fellows = self._fellows(found.image[rows], found.classes[rows], own[rows])
        odds = error_odds(
            labelled,
            [
                (1, 1),
                (sure, 1),
                (most(others.iou), -1),
                (most(others.iou * alike), -1),
                (most(inside * alike), -2),  # a part of a labelled object
                (most(around * alike), -1),  # or a group of them
                (np.log1p(fellows), 0),
                (_size(found.boxes[rows]), 0),
            ],
        )
        unlabelled = rows[~labelled]
        return Doubts(odds[~labelled], own[unlabelled], unlabelled)

    def wrong_class(self) -> Doubts:
        """A label on which the detector all but rules out its class."""
        labels, found, count = self.labels, self.found, len(self.labels.classes)
        on = self.touching[(self.touching.iou > ON) & labels.counted[self.touching.a]]
        # A rider's box also lies on the bicycle's label.
        on = on[self._same_class(on) | ~np.isin(on.b, on.b[self._same_class(on)])]
        votes, alike = found.scores[on.b] * on.iou, self._same_class(on)
        own, rival = (largest(votes[rows], on.a[rows], count) for rows in (alike, ~alike))
        rivals = on[~alike][best(votes[~alike], on.a[~alike])]
        # Some classes keep company: where there are penguins, one more is no surprise.
        company = -np.log1p(self._fellows(labels.image, labels.classes, np.arange(count)))
        of_rival = self._fellows(labels.image[rivals.a], found.classes[rivals.b], rivals.a)
        company[rivals.a] += np.log1p(of_rival)
        floor = max(LEAST_SCORE, found.scores.min(initial=1)) / 2  # for a class that is not listed
        lead = np.log((rival + floor) / (own + floor))
        # Each sign speaks for the rival class, which the label never has.
        seen = np.unique(on.a)
        signs = [(lead[seen], 1), ((rival - own)[seen], 2), (company[seen], 1)]
        odds = error_odds(np.zeros(len(seen), bool), signs)
        return Doubts(odds[np.searchsorted(seen, rivals.a)], rivals.a, rivals.b)

    def badly_placed(self) -> Doubts:
        """A label that fits its object far worse than such labels do."""
        labels, found = self.labels, self.found
        pairs = self.matches[self._same_class(self.matches) & labels.counted[self.matches.a]]
        alike = self.touching[self._same_class(self.touching)]
        sure = self.confidence[pairs.b]
        others = alike[
            ~np.isin(alike.a * len(found.scores) + alike.b, pairs.a * len(found.scores) + pairs.b)
        ]
        signs = [
            (np.ones(len(sure)), 2.5),
            (logit(sure), 0.7),
            (_size(found.boxes[pairs.b]), 0.5),
            (largest(others.iou, others.b, len(found.scores))[pairs.b], -1),
        ]
        # An ordinal regression: the odds that the IoU is above each of several levels.
        levels = np.repeat([0.4, 0.55, 0.7], len(sure))
        stacked = [(np.tile(values, 3), weight) for values, weight in signs]
        weights = fit(np.tile(pairs.iou, 3) > levels, [*stacked, (logit(levels), -2)])
        odds = np.column_stack([*(v for v, _ in signs), logit(pairs.iou)]) @ weights
        # Another detection may fit the label, with less confidence.
        fitting = found.scores[others.b] * (others.iou > LOOSE)
        support = largest(fitting, others.a, len(labels.classes))[pairs.a] / sure
        odds += -3 * support.clip(0, 1) - np.logaddexp(0, 25 * (pairs.iou - LOOSE))
        return Doubts(ERROR_RATE + odds - 1.4, pairs.a, pairs.b)

    def doubled(self) -> Doubts:
        """Two labels on one spot, unless the detector sees two objects there."""
        labels = self.labels
        twins = overlapping(labels, labels, ON)
        twins = twins[(twins.a > twins.b) & labels.counted[twins.a] & labels.counted[twins.b]]
        on = self.touching[self._same_class(self.touching) & (self.touching.iou > ON)]
        on = matched(on, on.iou * self.found.scores[on.b])
        seen = largest(self.found.scores[on.b], on.a, len(labels.classes))
        two_classes = labels.classes[twins.a] != labels.classes[twins.b]
        odds = 20 * (twins.iou - 0.6) - 4 * np.minimum(seen[twins.a], seen[twins.b])
        return Doubts(odds - 3 * two_classes, twins.a, twins.b)

    def _same_class(self, pairs: Pairs) -> Bools:
        same: Bools = self.labels.classes[pairs.a] == self.found.classes[pairs.b]
        return same

    def _fellows(self, image: Ints, classes: Ints, without: Ints) -> Ints:
        """How many labels each image has of each class, without one row of the labels or NONE."""
        labels, width = self.labels, len(self.labels.class_names)
        keys, asked = np.sort(labels.image * width + labels.classes), image * width + classes
        count = np.searchsorted(keys, asked, "right") - np.searchsorted(keys, asked)
        return count - ((without != NONE) & (labels.classes[without] == classes))


def _size(boxes: Floats) -> Floats:
    """The logarithm of each box's side, against the typical one."""
    sides = np.log(area(boxes).clip(1)) / 2
    return sides - (np.median(sides) if len(sides) else 0)
