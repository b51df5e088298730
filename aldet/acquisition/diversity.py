"""Choosing a first batch when there is no model to be uncertain."""

import warnings

import numpy as np

from aldet.acquisition.rounds import Order, PoolValues
from aldet.acquisition.table import unit

ITERATIONS = 10


def diversity(values: PoolValues) -> Order:
    """The most typical image of each k-means cluster of embeddings, then the next of each.

    Taking the images farthest from each other would fill the batch with blank and broken frames.
    An image's score is its cosine similarity to its cluster's centre.
    """
    from sklearn.cluster import KMeans, kmeans_plusplus  # slow to import
    from sklearn.exceptions import ConvergenceWarning

    embeddings, now = np.stack(values.pool), values.round
    points = unit(embeddings - embeddings.mean(axis=0))
    k = min(now.count, len(points))
    start, _ = kmeans_plusplus(points, k, random_state=now.seed, n_local_trials=2)
    # It warns if copies leave fewer than k different points.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        means = KMeans(k, init=start, n_init=1, max_iter=ITERATIONS).fit(points)
    cluster = means.labels_
    similarity = (points * unit(means.cluster_centers_)[cluster]).sum(axis=1)
    order = np.lexsort((-similarity, cluster))
    place = np.arange(len(order)) - np.searchsorted(cluster[order], cluster[order])
    return Order(order[np.lexsort((-np.bincount(cluster)[cluster[order]], place))], similarity)
