"""Numbers read off learning curves, and intervals for their paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from aldet.records.boxes import Floats

ALPHA = 0.05
MIN_SEEDS = 3  # two seeds give one degree of freedom, too few to lean on normality

Curve = tuple[Floats, Floats]  # cost, which never falls, and AP


@dataclass(frozen=True)
class Curves:
    """One strategy's curves, over the cycles that all its seeds ran."""

    cost: Floats  # (seeds, cycles)
    ap: Floats  # (seeds, cycles)
    resampled: Floats | None  # AP on resampled test images, (seeds, resamples, cycles)


@dataclass(frozen=True)
class Difference:
    """A mean paired difference. Its interval is None with too few seeds."""

    mean: float
    low: float | None
    high: float | None

    @property
    def sign(self) -> int:
        """1 or -1 if the interval excludes zero, else 0."""
        if self.low is None or self.high is None:
            return 0
        return int(self.low > 0) - int(self.high < 0)


def paired(
    differences: Sequence[float] | Floats,
    comparisons: int = 1,
    resampled: Floats | None = None,
    min_seeds: int = MIN_SEEDS,
) -> Difference:
    """Student's t, widened by Bonferroni so that all `comparisons` intervals hold at once.

    `resampled` (seeds, resamples) are the same differences on resampled test images.
    """
    seeds, mean = len(differences), float(np.mean(differences))
    if seeds < min_seeds:
        return Difference(mean, None, None)
    level = 1 - ALPHA / comparisons / 2
    half = float(stdtrit(seeds - 1, level) * np.std(differences, ddof=1) / np.sqrt(seeds))
    if resampled is not None:
        deviation = np.sqrt(image_covariance(resampled[..., None]).item())
        half = float(np.hypot(half, ndtri(level) * deviation))
    return Difference(mean, mean - half, mean + half)


def image_covariance(resampled: Floats) -> Floats:
    """What the choice of test images adds to means over seeds: (seeds, resamples, K) to (K, K).

    One model's own luck with the images already shows in the spread of the seeds. So only what
    two different seeds have in common is counted.
    """
    seeds, resamples, _ = resampled.shape
    centred = resampled - resampled.mean(axis=1, keepdims=True)
    total, rows = centred.sum(axis=0), centred.reshape(seeds * resamples, -1)
    shared = (total.T @ total - rows.T @ rows) / (seeds * (seeds - 1) * (resamples - 1))
    variances, axes = np.linalg.eigh(shared)
    return np.asarray((axes * variances.clip(min=0)) @ axes.T)


def common_range(curves: Sequence[Curve]) -> tuple[float, float] | None:
    """The costs that every curve covers, so that nothing is extrapolated."""
    low, high = max(cost[0] for cost, _ in curves), min(cost[-1] for cost, _ in curves)
    return (float(low), float(high)) if low < high else None


def area(curve: Curve, span: tuple[float, float]) -> float:
    """The area under straight lines between the points, over its width: the mean AP."""
    cost, ap = curve
    return float(ap @ area_weights(cost, span))


def area_weights(cost: Floats, span: tuple[float, float]) -> Floats:
    """(cycles,): each point's share in the area."""
    clipped = cost.clip(*span)
    widths, middles = np.diff(clipped), (clipped[:-1] + clipped[1:]) / 2
    along = (middles - cost[:-1]) / np.maximum(np.diff(cost), 1e-12)
    weights = np.append(widths * (1 - along), 0) + np.append(0, widths * along)
    return np.asarray(weights / (span[1] - span[0]))
