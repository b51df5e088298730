"""The overlapping boxes of all images at once, so that nothing loops over images."""

from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Bools, Floats, Ints, area, iou
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

AT_ONCE = 200_000  # pairs that are compared

Boxes = Labels | Predictions  # sorted by image


@dataclass(frozen=True)
class Pairs:
    """P pairs of boxes, as rows of two tables."""

    a: Ints
    b: Ints
    iou: Floats

    def __getitem__(self, rows: Bools | Ints) -> Pairs:
        return Pairs(self.a[rows], self.b[rows], self.iou[rows])

    def shared(self, first: Boxes, second: Boxes) -> Floats:
        """(P,) the area that lies in both boxes."""
        both = area(first.boxes)[self.a] + area(second.boxes)[self.b]
        return both * self.iou / (1 + self.iou)


def overlapping(first: Boxes, second: Boxes, least: float = 0) -> Pairs:
    """All pairs within one image whose IoU is above `least`."""
    starts = np.searchsorted(second.image, np.arange(len(second.ids) + 1))
    counts = np.diff(starts)[first.image]
    cuts = np.searchsorted(np.cumsum(counts), np.arange(AT_ONCE, counts.sum(), AT_ONCE))
    own, other = first.boxes.astype(np.float32), second.boxes.astype(np.float32)
    parts = []
    for rows in np.split(np.arange(len(counts)), cuts):
        n = counts[rows]
        a = np.repeat(rows, n)
        b = np.arange(len(a)) + np.repeat(starts[first.image[rows]] - np.cumsum(n) + n, n)
        overlap = iou(own.take(a, axis=0), other.take(b, axis=0))
        kept = overlap > least
        parts.append((a[kept], b[kept], overlap[kept]))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def largest(values: Floats, owners: Ints, count: int) -> Floats:
    """(count,) each owner's largest value, or 0 if it has none above that."""
    found = np.zeros(count)
    np.maximum.at(found, owners, values.astype(float))
    return found


def best(values: Floats, owners: Ints) -> Ints:
    """The row of each owner's largest value, in the order of the owners. No value is below 0."""
    rows = np.flatnonzero(values == largest(values, owners, owners.max(initial=0) + 1)[owners])
    return rows[np.unique(owners[rows], return_index=True)[1]]


def matched(pairs: Pairs, affinity: Floats) -> Pairs:
    """One to one, the highest affinity first. Each round takes all that prefer each other."""
    waiting, taken = np.arange(len(affinity)), np.zeros(len(affinity), bool)
    while len(waiting):
        left = pairs[waiting]
        firsts = best(affinity[waiting], left.a)
        mutual = firsts[np.isin(firsts, best(affinity[waiting], left.b))]
        taken[waiting[mutual]] = True
        waiting = waiting[~np.isin(left.a, left.a[mutual]) & ~np.isin(left.b, left.b[mutual])]
    return pairs[taken]
