"""PPAL (Yang et al. 2024): uncertainty weighted by class difficulty, then diversity."""

import numpy as np

from aldet.acquisition.rounds import Order, PoolValues
from aldet.acquisition.table import BOX, CLASS, SCORE, by_class, unit
from aldet.acquisition.utilities import binary_entropy
from aldet.records.boxes import Bools, Floats, Ints, iou
from aldet.records.evidence import Evidence, Need

XI, ALPHA, BETA = 0.6, 0.3, 0.2
SHORTLIST = 4  # times the batch
UNMATCHED = 2.0  # the largest cosine distance


def ppal(values: PoolValues) -> Order:
    now = values.round
    weights = 1 + ALPHA * BETA * np.log1p(np.expm1(1 / ALPHA) * (1 - quality(values)))
    uncertainty = binary_entropy(np.concatenate(values.pool)[:, SCORE])
    scores: Floats = by_class(values.pool, uncertainty, now.classes) @ weights
    # An image without detections is far from all others, and would always be a medoid.
    shortlist = now.best(scores, min(SHORTLIST * now.count, int(np.count_nonzero(scores))))
    if not len(shortlist):
        return Order(shortlist, scores)
    assert now.look
    apart = distances(now.look(shortlist, features, Need.DETECTIONS | Need.FEATURES))
    return Order(shortlist[np.sort(medoids(apart, now.count))], scores)


def quality(values: PoolValues) -> Floats:
    """(classes,): the mean p^0.6 IoU^0.4 of the labelled boxes, each by its best detection."""
    sums = np.zeros(values.round.classes)
    for table, (boxes, classes) in zip(values.labelled, values.round.labels, strict=True):
        overlap = iou(boxes[:, None], table[:, BOX])
        overlap *= (overlap >= 0.5) & (classes[:, None] == table[:, CLASS])
        best = (table[:, SCORE] ** XI * overlap ** (1 - XI)).max(axis=1, initial=0)
        np.add.at(sums, classes, best)
    means: Floats = sums / values.round.counts.clip(min=1)
    return means


def features(evidence: Evidence) -> Floats:
    """(N, 2 + D): each detection's class, score and unit feature vector."""
    found = evidence.samples[0]
    assert evidence.features is not None
    return np.column_stack([found.classes, found.scores, unit(evidence.features)]).astype("f4")


def distances(images: list[Floats]) -> Floats:
    """(M, M): how far each detection is from the other image's nearest of its class, by score."""
    rows, owner = np.concatenate(images), np.repeat(np.arange(len(images)), [*map(len, images)])
    weight = rows[:, SCORE] / np.bincount(owner, rows[:, SCORE])[owner]
    apart = np.full((len(images), len(images)), UNMATCHED)
    for kind in np.unique(rows[:, CLASS]):
        (members,) = np.nonzero(rows[:, CLASS] == kind)
        having, starts = np.unique(owner[members], return_index=True)
        vectors = rows[members, 2:]
        for image, own in zip(having, np.split(members, starts[1:]), strict=True):
            nearest = 1 - np.maximum.reduceat(rows[own, 2:] @ vectors.T, starts, axis=1)
            apart[image, having] -= weight[own] @ (UNMATCHED - nearest)
    np.fill_diagonal(apart, 0)
    both: Floats = (apart + apart.T) / 2
    return both


def medoids(apart: Floats, k: int) -> Ints:
    """k-medoids, started by farthest-first from the first image."""
    centres: Ints = np.zeros(min(k, len(apart)), int)
    nearest: Floats = apart[0].copy()
    for n in range(1, len(centres)):
        nearest[centres[:n]] = -1
        centres[n] = nearest.argmax()
        to_newest: Floats = apart[centres[n]]
        nearest = np.minimum(nearest, to_newest)
    for _ in range(100):
        cluster = apart[:, centres].argmin(axis=1)
        cluster[centres] = np.arange(len(centres))
        moved = np.array([_medoid(apart, cluster == n) for n in range(len(centres))])
        if (moved == centres).all():
            break
        centres = moved
    return centres


def _medoid(apart: Floats, members: Bools) -> int:
    rows = np.flatnonzero(members)
    within: Floats = apart[np.ix_(rows, rows)]
    return int(rows[within.sum(axis=1).argmin()])
