"""Gain per cost: the images that promise the most mean AP for what they will cost to label.

Mean AP weighs every class alike, and a class's AP grows about as the logarithm of its examples.
So one more bus is worth as much as dozens of cars, until there are enough buses.
"""

import numpy as np

from aldet.acquisition.confidence import worth_scoring
from aldet.acquisition.cost import expected_cost
from aldet.acquisition.rounds import Order, PoolValues, Round
from aldet.acquisition.table import SCORE, by_class
from aldet.records.boxes import Floats, Ints
from aldet.records.evidence import Evidence

COUNTS = 2  # the column that is 0 for a detection that is probably junk
PRIOR = 1  # examples that every class is taken to have, so that none is worth infinitely much
LEAST_BEST = 1 / 3  # of the usual image's best confidence: an image under that may be empty
UNSEEN = 0.25  # of the mean count, added to each: a low count is often just a detector's misses
EVEN = 0.85  # the classes' geometric mean over their mean, from which evening them does not pay
MOST_MISSED = 0.25  # of the images, in which even a weak model finds nothing
BEYOND = 3  # times the budget is put in order, since the true costs may be lower


def classes_and_scores(evidence: Evidence) -> Floats:
    """(N, 3): the first two columns of the detection table, and COUNTS."""
    found = evidence.samples[0]
    counts = np.zeros(len(found.scores))
    counts[worth_scoring(found.scores)] = 1
    return np.array([found.classes, found.scores, counts], np.float32).T


def gain_per_cost(values: PoolValues) -> Order:
    """An object teaches as much as the model doubts it. Those of a class in one image are alike,
    so n of them count as the root of n.
    """
    now, table, chances = values.round, np.concatenate(values.pool), _chances(values)
    teaches = chances * (1 - table[:, SCORE]) * table[:, COUNTS]
    adds = np.sqrt(by_class(values.pool, teaches**2, now.classes))
    have = np.zeros(now.classes)
    for _, classes in now.labels:
        have += np.sqrt(np.bincount(classes, minlength=now.classes))
    seen = by_class(values.pool, chances, now.classes)
    order = _greedily(adds, have, _costs(seen, now), now)
    # Cheap images have few, large objects. Only rarer classes make up for that bias.
    if _pays_by_box(now) and _evenness(seen, now) > EVEN:
        return Order(_by_lot(seen, now.seed), order.scores, by_lot=True)
    return order


def balanced(values: PoolValues) -> Order:
    """The control: the same rule and costs, on the plain number of boxes of each class."""
    now, table, chances = values.round, np.concatenate(values.pool), _chances(values)
    adds = by_class(values.pool, chances * table[:, COUNTS], now.classes)
    seen = by_class(values.pool, chances, now.classes)
    return _greedily(adds, now.counts.astype(float), _costs(seen, now), now)


def _chances(values: PoolValues) -> Floats:
    """(N,) that each of the pool's detections is an object: its confidence over its image's best.

    A model is unsure of everything in an unfamiliar image, and its best guess is an object all the
    same. That does not hold for as many images as the labels show to be empty.
    """
    tables, labels = values.pool, values.round.labels
    best = np.array([table[:, SCORE].max(initial=0) for table in tables], float)
    if not best.any():
        return np.zeros(0)
    empty = (sum(not len(classes) for _, classes in labels) + 1) / (len(labels) + 2)
    least = np.quantile(best, empty)
    if not _pays_by_box(values.round):  # then an empty image is a loss
        least = max(least, LEAST_BEST * np.median(best[best > 0]))
    scales = np.maximum(best, least).repeat([len(table) for table in tables])
    chances: Floats = np.concatenate(tables)[:, SCORE] / scales
    return chances


def _costs(seen: Floats, now: Round) -> Floats:
    """(M, classes) seen objects say which images are crowded, and the labels what that costs."""
    count = seen.sum(axis=1).clip(min=1)
    filled = [len(classes) for _, classes in now.labels if len(classes)]
    usual = np.mean(filled) if filled else count.mean()
    return expected_cost(now.budget.prices, usual * (count / count.mean() + UNSEEN) / (1 + UNSEEN))


def _pays_by_box(now: Round) -> bool:
    """Whether an image's boxes usually cost more than the image itself."""
    return now.budget.prices.box * now.usual_boxes > now.budget.prices.image


def _evenness(seen: Floats, now: Round) -> float:
    """From 0 to 1, of the classes that there are, as they would be after a random batch."""
    boxes = now.counts + now.count * seen.mean(axis=0)
    boxes = boxes[boxes > 0] + PRIOR
    return float(np.exp(np.log(boxes).mean()) / boxes.mean()) if len(boxes) else 1.0


def _by_lot(seen: Floats, seed: int) -> Ints:
    """If many images have no detection, they are not misses but empty, and are left to follow."""
    lot = np.random.default_rng(seed).permutation(len(seen))
    blank = np.asarray(~seen.any(axis=1))
    return lot[~blank[lot]] if blank.mean() > MOST_MISSED else lot


def _greedily(adds: Floats, have: Floats, costs: Floats, now: Round) -> Order:
    """Each choice adds its (classes,) examples, which turns the next towards other classes."""
    have = have + PRIOR

    def worth(images: Ints | slice) -> Floats:
        ratio: Floats = np.log1p(adds[images] / have).sum(axis=-1) / costs[images]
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
