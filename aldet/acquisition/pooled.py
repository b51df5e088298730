"""Scores that depend on the whole pool, and not on one image alone."""

import numpy as np

from aldet.acquisition.aggregations import aggregate
from aldet.acquisition.rounds import Order, PoolValues
from aldet.records.boxes import Floats

CONFIDENT = 0.5


def z_scored(values: PoolValues) -> Floats:
    """Choi et al.: z-score each kind of uncertainty over the pool's confident detections.

    Each image has rows of a confidence and its kinds. A detection's value is its highest z.
    Images with no confident detection rank last, as in the paper. An early model may have no
    others, so they are ordered in the same way by their best detection, and not by lot.
    """
    scores, floor = np.zeros(len(values.pool)), None
    best = np.array([rows[:, 0].max(initial=0) for rows in values.pool])
    for tier in (best >= CONFIDENT, (best > 0) & (best < CONFIDENT)):
        members = [values.pool[index][:, 1:].astype(float) for index in np.flatnonzero(tier)]
        if not members:
            continue
        rows = np.concatenate(members)
        mean, deviation = rows.mean(axis=0), rows.std(axis=0)
        varies = deviation > 1e-9 * np.abs(mean) + 1e-30  # one component has no epistemic spread
        highest = (((m - mean)[:, varies] / deviation[varies]).max(axis=1) for m in members)
        z = np.array([aggregate(values.aggregation, h) for h in highest] if varies.any() else [0.0])
        scores[tier] = z if floor is None else z - z.max() + floor - 1
        floor = scores[tier].min()
    scores[best == 0] = 0 if floor is None else floor - 1
    return scores


def core_set(values: PoolValues) -> Order:
    """Sener and Savarese's greedy rule: take the image farthest from all that are labelled.

    A chosen image scores its distance when it was chosen, and any other its distance at the end.
    """
    points = np.stack(values.pool).astype(float)
    squares = (points**2).sum(axis=1)

    def distances(centres: Floats) -> Floats:
        gaps = squares[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
        nearest: Floats = np.sqrt(gaps.min(axis=1).clip(min=0))
        return nearest

    known = np.array(values.labelled or [points.mean(axis=0)], float)
    blocks = np.array_split(known, len(known) // 256 + 1)
    nearest, chosen = np.min([distances(block) for block in blocks], axis=0), {}
    for _ in range(min(values.round.count, len(points))):
        farthest = int(nearest.argmax())
        chosen[farthest] = nearest[farthest]
        nearest = np.minimum(nearest, distances(points[[farthest]]))
        nearest[farthest] = -1
    nearest[list(chosen)] = list(chosen.values())
    return Order(np.array(list(chosen), int), nearest)
