"""Selections: from the pool's scores to a batch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats, Ints


@dataclass(frozen=True)
class Choice:
    indices: Ints  # best first
    tied_share: float  # of the batch, chosen by lot. Near 1, the strategy is random sampling.


def lots(names: list[str], seed: int) -> dict[str, float]:
    """The scores of random sampling."""
    return dict(zip(names, np.random.default_rng(seed).random(len(names)).tolist(), strict=True))


def top_k(scores: Floats, k: int, rng: np.random.Generator) -> Choice:
    """The k highest of (M,) scores, or all M if there are fewer. Ties go by lot."""
    order = np.lexsort((rng.permutation(len(scores)), -scores))
    chosen = order[:k]
    best_left_out = scores[order[k]] if len(order) > k else np.nan
    return Choice(chosen, float(np.mean(scores[chosen] == best_left_out)))


SELECTIONS: dict[str, Callable[[Floats, int, np.random.Generator], Choice]] = {"top_k": top_k}
