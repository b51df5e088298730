"""The odds of each kind of error.

A detector disagrees with good labels too: on small objects, in crowds, between similar classes.
So a disagreement counts by how rare it is in this data set, among cases like it. If a share e
of the labels is wrong, and the detector agrees in such cases with odds of k to 1, then a label
with which it does not agree is wrong with odds of about e * k.
"""

import numpy as np

from aldet.audit.comparison import LEAST_SCORE, ON, Comparison
from aldet.audit.pairs import best, largest, matched, overlapping
from aldet.audit.reliability import ERROR_RATE, Sign, error_odds, fit, logit
from aldet.audit.suspects import BADLY_PLACED, DOUBLED, MISSING, NONE, WRONG_CLASS, Doubts
from aldet.records.boxes import Floats, Ints, area

LOOSE = 0.65  # the IoU around which a box stops being merely imprecise
LEVELS = (0.4, 0.55, 0.7)  # of IoU


def missing(seen: Comparison) -> Doubts:
    """An object without a label, where such objects nearly always have one."""
    labels, found, near = seen.labels, seen.found, seen.neighbours
    inside = near.shared(labels, found) / area(found.boxes)[near.b]
    ignored = (np.where(labels.crowd[near.a], inside, near.iou) > ON) & ~labels.counted[near.a]
    rows = np.flatnonzero(seen.confidence)
    rows = rows[~np.isin(rows, near.b[ignored])]
    own = seen.label_of[rows]
    fellows = seen.fellows(found.image[rows], found.classes[rows], own)
    signs: list[Sign] = [(1, 1), (logit(seen.confidence[rows]), 1), (np.log1p(fellows), 0)]
    odds = error_odds(own != NONE, [*signs, *_surroundings(seen, rows)])
    return Doubts(odds, own, rows)[np.flatnonzero(own == NONE)]


def wrong_class(seen: Comparison) -> Doubts:
    """A label on which the detector all but rules out its class."""
    labels, found, on, count = seen.labels, seen.found, seen.on, len(seen.labels.classes)
    on = on[seen.alike(on) | ~np.isin(on.b, on.b[seen.alike(on)])]  # a rider lies on a bicycle
    votes, alike = found.scores[on.b] * on.iou, seen.alike(on)
    own, rival = (largest(votes[rows], on.a[rows], count) for rows in (alike, ~alike))
    rivals = on[~alike][best(votes[~alike], on.a[~alike])]
    floor = max(LEAST_SCORE, float(found.scores.min(initial=1))) / 2  # for an unlisted class
    lead = np.log((rival + floor) / (own + floor))
    # Some classes keep company: where there are penguins, one more is no surprise.
    company = -np.log1p(seen.fellows(labels.image, labels.classes, np.arange(count)))
    of_rival = seen.fellows(labels.image[rivals.a], found.classes[rivals.b], rivals.a)
    company[rivals.a] += np.log1p(of_rival)
    # Each sign speaks for the rival class, which the label never has.
    rows = np.flatnonzero(own + rival)
    signs = [(lead[rows], 1), ((rival - own)[rows], 2), (company[rows], 1)]
    odds = error_odds(np.zeros(len(rows), bool), signs)
    return Doubts(odds[np.searchsorted(rows, rivals.a)], rivals.a, rivals.b)


def badly_placed(seen: Comparison) -> Doubts:
    """A label that fits its object far worse than such labels do."""
    labels, found = seen.labels, seen.found
    pairs = seen.matches[seen.alike(seen.matches) & labels.counted[seen.matches.a]]
    sure = seen.confidence[pairs.b]
    signs = [(np.ones(len(sure)), 2.5), (logit(sure), 0.7), *_surroundings(seen, pairs.b)]
    # An ordinal regression, of whether the IoU is above each of several levels.
    levels = np.repeat(LEVELS, len(sure))
    stacked = [(np.tile(values, len(LEVELS)), weight) for values, weight in signs]
    weights = fit(np.tile(pairs.iou, len(LEVELS)) > levels, [*stacked, (logit(levels), -2)])
    odds = np.column_stack([*(values for values, _ in signs), logit(pairs.iou)]) @ weights
    # Another detection may fit the label, with less confidence.
    fitting = seen.on[seen.alike(seen.on) & (seen.on.iou > LOOSE)]
    support = largest(found.scores[fitting.b], fitting.a, len(labels.classes))[pairs.a] / sure
    odds -= 1.4 + 3 * support.clip(0, 1) + np.logaddexp(0, 25 * (pairs.iou - LOOSE))
    return Doubts(ERROR_RATE + odds, pairs.a, pairs.b)


def doubled(seen: Comparison) -> Doubts:
    """Two labels on one spot, unless the detector sees two objects there."""
    labels, scores = seen.labels, seen.found.scores
    twins = overlapping(labels, labels, ON)
    twins = twins[(twins.a > twins.b) & labels.counted[twins.a] & labels.counted[twins.b]]
    on = seen.on[seen.alike(seen.on)]
    on = matched(on, on.iou * scores[on.b])
    support = largest(scores[on.b], on.a, len(labels.classes))
    two_classes = labels.classes[twins.a] != labels.classes[twins.b]
    odds = 20 * (twins.iou - 0.6) - 4 * np.minimum(support[twins.a], support[twins.b])
    return Doubts(odds - 3 * two_classes, twins.a, twins.b)


DOUBTS = {MISSING: missing, WRONG_CLASS: wrong_class, BADLY_PLACED: badly_placed, DOUBLED: doubled}


def _surroundings(seen: Comparison, rows: Ints) -> list[Sign]:
    """What makes these detections less reliable: the labels that they touch, and their size."""
    labels, found, near = seen.labels, seen.found, seen.neighbours
    alike, shared = seen.alike(near), near.shared(labels, found)

    def most(values: Floats) -> Floats:
        return largest(values, near.b, len(found.scores))[rows]

    sides = np.log(area(found.boxes[rows]).clip(1)) / 2
    return [
        (most(near.iou), -1),
        (most(near.iou * alike), -1),
        (most(alike * shared / area(found.boxes)[near.b]), -1),  # a part of a labelled object
        (most(alike * shared / area(labels.boxes)[near.a]), -1),  # or a group of them
        (sides - np.median(sides) if len(rows) else sides, 0.2),
    ]
