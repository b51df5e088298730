"""Gain per cost: the images that promise the most mean AP for what they will cost to label.

Mean AP weighs every class alike, and a class's AP grows about as the logarithm of its labelled
boxes. So one more bus is worth as much as dozens of cars, until there are enough buses.
"""

import numpy as np

from aldet.acquisition.rounds import PoolValues
from aldet.acquisition.table import SCORE, by_class
from aldet.acquisition.utilities import binary_entropy
from aldet.records.boxes import Floats, Ints
from aldet.records.evidence import Evidence

PRIOR = 10  # boxes that every class is taken to have, so that none is worth infinitely much
UNSEEN = 3  # boxes that a detector misses in any image. Without them, empty ones would seem free.
BEYOND = 3  # times the budget is put in order, since the true costs may be lower


def classes_and_scores(evidence: Evidence) -> Floats:
    """(N, 2): the first two columns of the detection table."""
    found = evidence.samples[0]
    return np.column_stack([found.classes, found.scores]).astype(np.float32)


def gain_per_cost(values: PoolValues) -> Floats:
    """Greedily: each choice adds to its classes, which turns the next towards other ones."""
    now, scores = values.round, np.concatenate(values.pool)[:, SCORE]
    # A detection that the model is sure of teaches it little, so well-learnt classes count less.
    doubt = by_class(values.pool, binary_entropy(scores), now.classes)
    boxes = by_class(values.pool, scores, now.classes).sum(axis=1)
    costs = now.budget.prices.of(1, boxes + UNSEEN)
    have = now.counts + float(PRIOR)

    def worth(images: Ints | slice) -> Floats:
        ratio: Floats = np.log1p(doubt[images] / have).sum(axis=-1) / costs[images]
        return ratio

    bounds, left = worth(slice(None)), BEYOND * now.budget.amount
    chosen: dict[int, float] = {}
    while left > 0 and len(chosen) < len(doubt):
        # Worth only ever falls, so only those whose old worth beats the leader's new one can win.
        leader = np.array([bounds.argmax()])
        rivals = np.union1d(leader, np.flatnonzero(bounds > worth(leader)))
        bounds[rivals] = worth(rivals)
        image = int(rivals[bounds[rivals].argmax()])
        chosen[image], have, left = bounds[image], have + doubt[image], left - costs[image]
        bounds[image] = -np.inf
    scores = worth(slice(None))
    scores[list(chosen)] = list(chosen.values())
    return scores
