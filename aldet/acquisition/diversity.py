"""Choosing a first batch when there is no model to be uncertain."""

import numpy as np

from aldet.records.boxes import Floats, Ints

ROUNDS = 10


def diverse_order(embeddings: Floats, k: int, rng: np.random.Generator) -> Ints:
    """(M, D) -> (M,): the most typical image of each of k clusters, then the next of each.

    Taking the images farthest from each other would fill the batch with blank and broken frames.
    """
    points = embeddings - embeddings.mean(axis=0)
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    centres = _spread_start(points, min(k, len(points)), rng)
    for _ in range(ROUNDS):  # k-means on the unit sphere
        cluster, _ = _nearest(points, centres)
        centres = 1e-6 * centres  # an emptied cluster keeps its direction
        np.add.at(centres, cluster, points)
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-12)
    cluster, similarity = _nearest(points, centres)
    order = np.lexsort((-similarity, cluster))
    place = np.arange(len(order)) - np.searchsorted(cluster[order], cluster[order])
    return order[np.lexsort((-np.bincount(cluster)[cluster[order]], place))]


def _spread_start(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """k-means++: each centre is drawn in proportion to its squared distance from the others."""
    distance, chosen = np.full(len(points), 2.0), []
    for _ in range(k):
        chosen.append(rng.choice(len(points), p=distance / distance.sum()))
        distance = np.minimum(distance, (1 - points @ points[chosen[-1]]).clip(min=1e-9))
    return points[chosen]


def _nearest(points: Floats, centres: Floats) -> tuple[Ints, Floats]:
    blocks = (block @ centres.T for block in np.array_split(points, len(points) // 4096 + 1))
    nearest, best = zip(*((b.argmax(axis=1), b.max(axis=1)) for b in blocks), strict=True)
    return np.concatenate(nearest), np.concatenate(best)
