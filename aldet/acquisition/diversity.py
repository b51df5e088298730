"""Choosing a first batch when there is no model to be uncertain."""

import warnings

import numpy as np

from aldet.acquisition.rounds import Order, PoolValues
from aldet.acquisition.table import unit
from aldet.records.boxes import Floats

ITERATIONS = 10
CANDIDATES = 3  # for each starting centre. With one, a small cluster is too often missed.


def diversity(values: PoolValues) -> Order:
    """The most typical image of each k-means cluster of embeddings, then the next of each.

    Taking the images farthest from each other would fill the batch with blank and broken frames.
    An image's score is its cosine similarity to its cluster's centre.
    """
    from sklearn.cluster import KMeans  # slow to import
    from sklearn.exceptions import ConvergenceWarning

    embeddings, now = np.stack(values.pool), values.round
    points = unit(embeddings - embeddings.mean(axis=0))
    k = min(now.count, len(points))
    start = _spread_start(points, k, np.random.default_rng(now.seed))
    # It warns if copies leave fewer than k different points.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        means = KMeans(k, init=start, n_init=1, max_iter=ITERATIONS).fit(points)
    cluster = means.labels_
    similarity = (points * unit(means.cluster_centers_)[cluster]).sum(axis=1)
    order = np.lexsort((-similarity, cluster))
    place = np.arange(len(order)) - np.searchsorted(cluster[order], cluster[order])
    return Order(order[np.lexsort((-np.bincount(cluster)[cluster[order]], place))], similarity)


def _spread_start(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++ for unit vectors. scikit-learn's own start is much slower."""
    distance, chosen = np.full(len(points), 2.0), []
    for _ in range(k):
        drawn = rng.choice(len(points), CANDIDATES, p=distance / distance.sum())
        similarity = np.stack([points @ points[index] for index in drawn])
        after = np.minimum(distance, (1 - similarity).clip(min=1e-9))
        best = after.sum(axis=1).argmin()
        distance = after[best]
        chosen.append(drawn[best])
    return points[chosen]
