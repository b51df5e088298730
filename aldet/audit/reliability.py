"""Learning from the audited labels themselves how often a detector agrees with them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from aldet.records.boxes import Bools, Floats, Ints

ERROR_RATE = math.log(0.02)  # the log odds of an error, before the detector has been asked
MOST_ROWS = 50_000  # that a fit looks at
FIRMNESS = 3.0  # of the usual weights: the precision of a normal prior
STEPS = 30

Sign = tuple[Floats | Ints | float, float]  # (N,) values, and the weight that they usually have


def error_odds(agreed: Bools, signs: Sequence[Sign]) -> Floats:
    """(N,) the log odds that a label is wrong, for the rows that have not `agreed`."""
    odds: Floats = ERROR_RATE + _matrix(signs, len(agreed)) @ fit(agreed, signs)
    return odds


def fit(agreed: Bools, signs: Sequence[Sign]) -> Floats:
    """The signs' weights, by logistic regression. With few rows, they stay near the usual ones.

    A disagreement counts only as far as it is not an error itself. Otherwise the plainest errors
    would teach that the detector is unreliable.
    """
    sample = np.random.default_rng(0).permutation(len(agreed))[:MOST_ROWS]
    x, y = _matrix(signs, len(agreed))[sample], agreed[sample]
    weights = usual = np.array([weight for _, weight in signs], float)
    for _ in range(STEPS):  # Newton's method, with steps short enough not to overshoot
        odds = x @ weights
        p, sound = expit(odds), np.where(y, 1, expit(-ERROR_RATE - odds))
        gradient = x.T @ (sound * (y - p)) - FIRMNESS * (weights - usual)
        curvature = (x.T * p * (1 - p)) @ x + FIRMNESS * np.eye(len(usual))
        step = np.linalg.solve(curvature, gradient)
        weights = weights + step / max(1, np.abs(x @ step).sum() / max(1, len(x)))
    return weights


def logit(share: Floats) -> Floats:
    kept = share.clip(0.001, 0.999)
    odds: Floats = np.log(kept / (1 - kept))
    return odds


def _matrix(signs: Sequence[Sign], rows: int) -> Floats:
    return np.column_stack([np.broadcast_to(values, rows) for values, _ in signs]).astype(float)
