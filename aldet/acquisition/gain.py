"""Gain per cost: the images that promise the most mean AP for what they will cost to label.

Mean AP weighs every class alike, and a class's AP grows about as the logarithm of its labelled
boxes. So one more bus is worth as much as dozens of cars, until there are enough buses.
"""

from collections.abc import Callable

import numpy as np

from aldet.acquisition.cost import expected_cost
from aldet.acquisition.rounds import Order, PoolValues
from aldet.acquisition.table import SCORE, by_class
from aldet.acquisition.utilities import binary_entropy
from aldet.records.boxes import Floats, Ints
from aldet.records.evidence import Evidence

PRIOR = 10  # boxes that every class is taken to have, so that none is worth infinitely much
SMOOTHING = 3  # boxes added below the ratio: a low count is often just a detector's misses
BEYOND = 3  # times the budget is put in order, since the true costs may be lower


def classes_and_scores(evidence: Evidence) -> Floats:
    """(N, 2): the first two columns of the detection table."""
    found = evidence.samples[0]
    return np.array([found.classes, found.scores], np.float32).T


def gain_per_cost(values: PoolValues) -> Order:
    """A detection that the model is sure of teaches it little, so it counts by its entropy."""
    return _greedily(values, binary_entropy)


def balanced(values: PoolValues) -> Order:
    """The control: the same rule on the predicted boxes of each class, with no uncertainty."""
    return _greedily(values, lambda confidences: confidences)


def _greedily(values: PoolValues, counts_as: Callable[[Floats], Floats]) -> Order:
    """Each choice adds to its classes, which turns the next towards other ones."""
    now, confidences = values.round, np.concatenate(values.pool)[:, SCORE]
    adds = by_class(values.pool, counts_as(confidences), now.classes)
    boxes = by_class(values.pool, confidences, now.classes).sum(axis=1)
    costs = expected_cost(now.budget.prices, boxes)
    smoothed = costs + SMOOTHING * now.budget.prices.box
    have = now.counts + float(PRIOR)

    def worth(images: Ints | slice) -> Floats:
        ratio: Floats = np.log1p(adds[images] / have).sum(axis=-1) / smoothed[images]
        return ratio

    bounds, left = worth(slice(None)), BEYOND * now.budget.amount
    chosen: dict[int, float] = {}
    while left > 0 and len(chosen) < len(adds):
        # Worth only ever falls, so only those whose old worth beats the leader's new one can win.
        leader = np.array([bounds.argmax()])
        rivals = np.union1d(leader, np.flatnonzero(bounds > worth(leader)))
        bounds[rivals] = worth(rivals)
        image = int(rivals[bounds[rivals].argmax()])
        chosen[image], bounds[image] = bounds[image], -np.inf
        have += adds[image]
        left -= costs[image]
    scores = worth(slice(None))
    scores[list(chosen)] = list(chosen.values())
    return Order(np.array(list(chosen), int), scores)
