"""A pool in order of preference, from whichever source of opinion the user has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aldet.acquisition.selection import top_k
from aldet.datasets.raw import RawBox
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
    return [names[i] for i in top_k(values, len(names), np.random.default_rng(seed)).indices]
