"""Selections: from the pool's scores to the order in which images are offered for labelling."""

from collections.abc import Callable

import numpy as np

from aldet.records.boxes import Floats, Ints


def random_scores(count: int, seed: int) -> Floats:
    return np.random.default_rng(seed).random(count)


def top_k(scores: Floats, k: int, rng: np.random.Generator) -> Ints:
    """The k highest of (M,) scores, best first, or all M if there are fewer. Ties go by lot."""
    return np.lexsort((rng.permutation(len(scores)), -scores))[:k]


def tied_share(offered: list[float], taken: int) -> float:
    """How much of a batch was chosen by lot. Near 1, the strategy is random sampling."""
    return offered[:taken].count(offered[taken]) / taken if 0 < taken < len(offered) else 0.0


SELECTIONS: dict[str, Callable[[Floats, int, np.random.Generator], Ints]] = {"top_k": top_k}
