"""PAL (Sharma et al. 2026), as a third party's summary and implementation describe it."""

import numpy as np

from aldet.acquisition.rounds import Order, PoolValues, Truth
from aldet.acquisition.table import BOX, CLASS, ENTROPY, SCORE, SUPPORT, by_class, unit
from aldet.acquisition.utilities import binary_entropy, embedding
from aldet.records.boxes import Bools, Floats, iou
from aldet.records.evidence import Need

UNCERTAINTY, CLASS_TERMS, DIVERSITY = 0.9, 0.04, 0.02
SHORTLIST = 2  # times each class's quota
FEWEST = 3  # right and wrong detections that a class needs for a regression of its own


def pal(values: PoolValues) -> Order:
    now, rows = values.round, np.concatenate(values.pool)
    uncertainty = by_class(
        values.pool, binary_entropy(chance_right(values)), now.classes, np.maximum
    )
    found = by_class(values.pool, np.ones(len(rows)), now.classes)
    rarity = 1 - (_shares(now.counts) + _shares(found.sum(axis=0))) / 2
    entropy = by_class(values.pool, rows[:, ENTROPY], now.classes) @ rarity
    present = (found > 0) @ rarity

    turns: dict[int, float] = {}  # each chosen image, and how far into its class's quota it came
    quotas = np.ceil(now.count * _shares(rarity * found.any(axis=0) + 1e-9)).astype(int)
    assert now.look
    for kind in np.argsort(-rarity, kind="stable"):  # the rarest class chooses first
        order = now.best(uncertainty[:, kind], len(uncertainty))
        order = order[(found[order, kind] > 0) & ~np.isin(order, list(turns))]
        if not len(shortlist := order[: SHORTLIST * quotas[kind]]):
            continue
        vectors = unit(np.stack(now.look(shortlist, embedding, Need.EMBEDDING)))
        novelty = 1 - np.tril(vectors @ vectors.T, -1).max(axis=1)
        rank = UNCERTAINTY * uncertainty[shortlist, kind] + DIVERSITY * _scaled(novelty)
        rank += CLASS_TERMS * (_scaled(entropy[shortlist]) + _scaled(present[shortlist]))
        best = shortlist[np.argsort(-rank, kind="stable")[: quotas[kind]]]
        turns |= {int(image): n / quotas[kind] for n, image in enumerate(best)}
    # The classes take turns, so that a budget that ends early cuts every quota alike.
    return Order(np.array(sorted(turns, key=turns.__getitem__), int), uncertainty.max(axis=1))


def chance_right(values: PoolValues) -> Floats:
    """For each pool detection, by a regression on the labelled images' confidence and support."""
    rows = np.concatenate(values.pool)
    known = np.concatenate([rows[:0], *values.labelled])
    pairs = zip(values.labelled, values.round.labels, strict=True)
    right = np.concatenate([np.zeros(0, bool), *(true_positives(*pair) for pair in pairs)])
    chance = rows[:, SCORE].astype(float)
    for kind in [None, *np.unique(rows[:, CLASS])]:  # all classes together, then each that can
        fitted, asked = ((t[:, CLASS] == kind) | (kind is None) for t in (known, rows))
        if min(right[fitted].sum(), (~right[fitted]).sum()) >= FEWEST:
            x, new = (t[:, [SCORE, SUPPORT]].astype(float) for t in (known[fitted], rows[asked]))
            chance[asked] = _logistic(x, right[fitted], new)
    return chance


def true_positives(table: Floats, truth: Truth) -> Bools:
    """Best first, each detection may claim one unclaimed box of its class, at IoU 0.5."""
    boxes, classes = truth
    overlap = iou(table[:, None, BOX], boxes) * (table[:, CLASS, None] == classes)
    right = np.zeros(len(table), bool)
    for row in np.flatnonzero(overlap.max(axis=1, initial=0) >= 0.5):
        if overlap[row, best := overlap[row].argmax()] >= 0.5:
            right[row], overlap[:, best] = True, 0
    return right


def _logistic(x: Floats, y: Bools, new: Floats) -> Floats:
    """The chance of each new row, from standardised inputs, with a ridge of 1 on the slopes."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    mean, spread = x.mean(axis=0), x.std(axis=0).clip(min=1e-6)
    fitted = LogisticRegression(solver="newton-cholesky").fit((x - mean) / spread, y)
    chance: Floats = fitted.predict_proba((new - mean) / spread)[:, 1] if len(new) else new[:, 0]
    return chance


def _shares(counts: np.ndarray) -> Floats:
    shares: Floats = counts / max(counts.sum(), 1e-12)
    return shares


def _scaled(values: Floats) -> Floats:
    scaled: Floats = (values - values.min()) / np.maximum(np.ptp(values), 1e-12)
    return scaled
