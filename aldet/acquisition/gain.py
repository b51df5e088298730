"""Gain per cost: the images that promise the most mean AP for what they will cost to label."""

import heapq

import numpy as np

from aldet.acquisition.rounds import PoolValues
from aldet.records.boxes import Floats
from aldet.records.evidence import Evidence

PRIOR = 10  # boxes that every class is taken to have already
LEAST_BOXES = 3
BEYOND = 3  # times the budget is ordered, since true costs may be lower than predicted


def expected_counts(evidence: Evidence) -> Floats:
    """(2, classes)"""
    found = evidence.samples[0]
    return np.bincount(found.classes, found.scores, found.probabilities.shape[1] - 1)


def gain_per_cost(values: PoolValues) -> Floats:
    now, expected = values.round, np.stack(values.pool)
    costs = now.budget.prices.of(1, expected.sum(axis=1) + LEAST_BOXES)
    have = now.counts + float(PRIOR)

    def worth(images: int | slice) -> Floats:
        return np.log1p(expected[images] / have).sum(axis=-1) / costs[images]

    queue = [(-value, image) for image, value in enumerate(worth(slice(None)).tolist())]
    heapq.heapify(queue)
    chosen, left = {}, BEYOND * now.budget.amount
    while queue and left > 0:
        _, image = heapq.heappop(queue)
        value = float(worth(image))
        if queue and value < -queue[0][0]:
            heapq.heappush(queue, (-value, image))
            continue
        chosen[image], have, left = value, have + expected[image], left - costs[image]
    scores = worth(slice(None))
    scores[list(chosen)] = list(chosen.values())
    return scores
