"""Grouping the detections of several dropout samples into objects."""

from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats, Ints, iou

MAX_DISTANCE = 0.5  # in 1 - IoU, as in Schneegans et al.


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
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and seldom needed
    from scipy.spatial.distance import squareform

    labels = np.zeros(len(boxes), np.int64)
    if len(boxes) > 1:
        distances = squareform(1 - iou(boxes[:, None], boxes), checks=False).clip(min=0)
        # Average linkage, because single linkage chains through a crowd.
        labels = fcluster(linkage(distances, "average"), MAX_DISTANCE, "distance")
    sizes = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    order = order[sizes[labels[order]] >= min_size]
    return Clusters(
        boxes[order].astype(float), probabilities[order].astype(float), sizes[sizes >= min_size]
    )
