"""Aggregations: from an image's utilities to one score."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aldet.records.boxes import Floats

AGGREGATIONS: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "max": np.max,
    "sum": np.sum,
    "p95": partial(np.percentile, q=95),
    "p99": partial(np.percentile, q=99),
}


def aggregate(name: str, utilities: Floats) -> float:
    """An image in which nothing was found scores 0."""
    return float(AGGREGATIONS[name](utilities.astype(float))) if len(utilities) else 0.0
