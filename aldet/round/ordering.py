"""The order in which a scored pool is offered for labelling."""

import numpy as np

from aldet.acquisition.rounds import Order
from aldet.acquisition.selection import SELECTIONS
from aldet.records.boxes import Floats


def ranked(ids: list[str], scored: Floats | Order, selection: str, seed: int) -> dict[str, float]:
    """Each image's score, in order: those that a selector chose, then the rest by `selection`."""
    first, scores = scored[:2] if isinstance(scored, Order) else (np.zeros(0, int), scored)
    rest = SELECTIONS[selection](scores, len(scores), np.random.default_rng(seed))
    order = np.concatenate([first, rest[~np.isin(rest, first)]])
    return dict(zip([ids[index] for index in order.tolist()], scores[order].tolist(), strict=True))
