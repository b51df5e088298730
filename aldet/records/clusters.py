"""Grouping the detections of several dropout samples into objects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats, Ints, iou

MAX_DISTANCE = 0.5  # in 1 - IoU, as in Schneegans et al.
BLOCK = 512  # boxes that are compared with all others at once


@dataclass(frozen=True)
class Clusters:
    """N detections in C clusters. The members of a cluster are adjacent."""

    boxes: Floats  # (N, 4)
    probabilities: Floats  # (N, K)
    sizes: Ints  # (C,)

    def mean(self, values: Floats) -> Floats:
        """(N, ...) -> (C, ...), the mean over each cluster's members."""
        sums = np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes)
        means: Floats = (sums.T / self.sizes).T
        return means

    def to_members(self, values: Floats) -> Floats:
        """(C, ...) -> (N, ...), each member's cluster's value."""
        return np.repeat(values, self.sizes, axis=0)


def cluster(boxes: Floats, probabilities: Floats, min_size: int = 1) -> Clusters:
    """Agglomerate by overlap alone: clustering within classes would hide their disagreement."""
    labels = np.zeros(len(boxes), np.int64)
    for members in _overlapping_groups(boxes):
        labels[members] = labels.max(initial=0) + _average_linkage(boxes[members])
    sizes = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    order = order[sizes[labels[order]] >= min_size]
    return Clusters(
        boxes[order].astype(float), probabilities[order].astype(float), sizes[sizes >= min_size]
    )


def _overlapping_groups(boxes: Floats) -> list[Ints]:
    """No cluster spans two groups that have no close pair, so each can be clustered alone."""
    from scipy.sparse import coo_array  # slow to import, and seldom needed
    from scipy.sparse.csgraph import connected_components

    if len(boxes) <= BLOCK:
        return [np.arange(len(boxes))]
    pairs = np.concatenate(
        [np.argwhere(block <= MAX_DISTANCE) + start for start, block in _distances(boxes)]
    )
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(boxes),) * 2)
    _, group = connected_components(links, directed=False)
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def _average_linkage(boxes: Floats) -> Ints:
    """(N,) labels from 1. Average linkage, because single linkage chains through a crowd."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(boxes) < 2:
        return np.ones(len(boxes), np.int64)
    above_diagonal = [
        block[np.triu(np.ones(block.shape, bool), 1)] for _, block in _distances(boxes)
    ]
    labels: Ints = fcluster(
        linkage(np.concatenate(above_diagonal), "average"), MAX_DISTANCE, "distance"
    )
    return labels


def _distances(boxes: Floats) -> Iterator[tuple[int, Floats]]:
    """Each block's start, and its distances (BLOCK, N - start) to the boxes from there on."""
    for start in range(0, len(boxes), BLOCK):
        yield start, (1 - iou(boxes[start : start + BLOCK, None], boxes[start:])).clip(min=0)
