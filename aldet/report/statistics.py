"""Numbers read off learning curves, and intervals for their paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from aldet.records.boxes import Floats

ALPHA = 0.05
MIN_SEEDS = 3  # two seeds give one degree of freedom, too few to lean on normality

Curve = tuple[Floats, Floats]  # cost, which never falls, and AP50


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


def paired(differences: Sequence[float], comparisons: int) -> Difference:
    """Student's t, widened by Bonferroni so that all `comparisons` intervals hold at once."""
    seeds, mean = len(differences), float(np.mean(differences))
    if seeds < MIN_SEEDS:
        return Difference(mean, None, None)
    t = stdtrit(seeds - 1, 1 - ALPHA / comparisons / 2)
    half = float(t * np.std(differences, ddof=1) / np.sqrt(seeds))
    return Difference(mean, mean - half, mean + half)


def common_range(curves: Sequence[Curve]) -> tuple[float, float] | None:
    """The costs that every curve covers, so that nothing is extrapolated."""
    low, high = max(cost[0] for cost, _ in curves), min(cost[-1] for cost, _ in curves)
    return (float(low), float(high)) if low < high else None


def area(curve: Curve, span: tuple[float, float]) -> float:
    """The area under straight lines between the points, over its width: the mean AP50."""
    cost, ap50 = curve
    clipped = cost.clip(*span)
    heights = np.where(clipped == cost, ap50, np.interp(clipped, cost, ap50))
    return float(np.trapezoid(heights, clipped) / (span[1] - span[0]))


def cost_to_reach(curve: Curve, target: float) -> float | None:
    """Where the curve first reaches `target`, or None if it never does."""
    cost, ap50 = curve
    if not (ap50 >= target).any():
        return None
    after = int(np.argmax(ap50 >= target))
    segment = slice(max(after - 1, 0), after + 1)
    return float(np.interp(target, ap50[segment], cost[segment]))
