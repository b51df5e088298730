"""A pool in order of preference, from whichever source of opinion the user has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aldet.acquisition.rounds import Truth
from aldet.acquisition.selection import top_k
from aldet.datasets.raw import RawBox, RawFrame
from aldet.records.images import ImageSet


@dataclass(frozen=True)
class Ranking:
    method: str
    names: list[str]  # best first
    scores: dict[str, float]  # empty where the order rests on no score
    classes: list[str]
    predict: Callable[[ImageSet], list[list[RawBox]]] | None  # None without a detector


def best_first(scores: dict[str, float], seed: int) -> list[str]:
    names, values = list(scores), np.fromiter(scores.values(), float)
    return [names[i] for i in top_k(values, len(names), np.random.default_rng(seed))]


def paid_for(frames: list[RawFrame], classes: list[str]) -> list[Truth]:
    """Each frame's boxes of a detector's classes, as that detector numbers them."""
    index = {name: n for n, name in enumerate(classes)}
    known = ([box for box in frame.boxes if box.category in index] for frame in frames)
    return [
        (
            np.array([box.corners for box in boxes]).reshape(-1, 4),
            np.array([index[box.category] for box in boxes], int),
        )
        for boxes in known
    ]
