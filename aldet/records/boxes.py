"""Box geometry. A box is (x1, y1, x2, y2) in pixels, and its width is x2 - x1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def area(boxes: Floats) -> Floats:
    """(..., 4) -> (...)"""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(a: Floats, b: Floats) -> Floats:
    """(..., 4), (..., 4) -> (...), broadcasting: `iou(a[:, None], b)` gives all pairs."""
    shared = _intersection(a, b)
    overlap: Floats = shared / np.maximum(area(a) + area(b) - shared, 1e-12)
    return overlap


def mostly_within(boxes: Floats, regions: Floats) -> Bools:
    """(N,): which of (N, 4) boxes have over half their area in one of (k, 4) regions."""
    within = 2 * _intersection(boxes[:, None], regions) > area(boxes)[:, None]
    return np.asarray(within.any(axis=1))


def _intersection(a: Floats, b: Floats) -> Floats:
    def along(axis: int) -> Floats:
        start: Floats = np.maximum(a[..., axis], b[..., axis])
        end: Floats = np.minimum(a[..., axis + 2], b[..., axis + 2])
        shared: Floats = np.maximum(end - start, 0)
        return shared

    return along(0) * along(1)


def xywh(boxes: Floats) -> Floats:
    """(N, 4) corners -> (N, 4) in COCO's convention."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
