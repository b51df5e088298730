"""The share of the labelling that a strategy saves in reaching its baseline's final AP.

It is read off the mean curves, so a seed that never gets there still counts, and pulls them down.
"""

import math
from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats
from aldet.report.statistics import ALPHA, MIN_SEEDS, Curves, Difference, image_covariance, paired

DRAWS = 4000


@dataclass(frozen=True)
class Saving:
    """Fractions of 1, with a 95% interval unless there are too few seeds."""

    mean: float
    low: float | None
    high: float | None
    target_ap: float  # the baseline's final AP
    reached: bool  # the strategy's mean curve ends at or above it
    at_once: bool  # it never was under it, so a smaller first batch might save more
    read_at: float  # the target, or less if it is not reached or the baseline is flat
    needed: float  # for that AP
    baseline_needed: float


def saving(ours: Curves, theirs: Curves) -> Saving:
    """Both have the same seeds in the same order, and two cycles or more."""
    means = [each.mean(axis=0) for each in (ours.cost, ours.ap, theirs.cost, theirs.ap)]
    cost, ap, their_cost, their_ap = means
    margin = 0.0 if final_rise(theirs).sign > 0 else _noise(theirs)
    levels, needed, their_needed, shares = _read(means, margin)
    # The reading nearer to zero counts: a rule that favours neither side.
    pick = int(np.argmin(abs(shares)))
    mean = float(shares[pick])
    low = high = None
    if len(ours.ap) >= MIN_SEEDS:
        low, high = _interval(_plausible(ours, theirs), margin)
        # No curve costs less than its first batch, or more than its last.
        least, most = _share(cost[[-1, 0]], their_cost[[0, -1]]).tolist()
        low, high = min(max(low, least), mean), max(min(high, most), mean)
    target, reached = float(their_ap[-1]), bool(ap[-1] >= their_ap[-1])
    at_once = bool(ap.min() >= target > their_ap[0])
    reading = (float(each[pick]) for each in (levels, needed, their_needed))
    return Saving(mean, low, high, target, reached, at_once, *reading)


def final_rise(curves: Curves) -> Difference:
    """The AP gained over the last third of the cycles."""
    start = -1 - math.ceil((curves.ap.shape[1] - 1) / 3)
    each = curves.resampled
    resampled = None if each is None else each[..., -1] - each[..., start]
    return paired(curves.ap[:, -1] - curves.ap[:, start], resampled=resampled)


def cost_below(cost: Floats, ap: Floats, level: Floats) -> Floats:
    """The first batch, and all that is spent while a curve (..., cycles) is under `level` (...).

    For a rising curve, that is where it crosses. A lucky peak earns no more than its own width.
    """
    lower, upper = np.minimum(ap[..., :-1], ap[..., 1:]), np.maximum(ap[..., :-1], ap[..., 1:])
    under = (level[..., None] - lower) / np.maximum(upper - lower, 1e-12)
    return np.asarray(cost[..., 0] + (np.diff(cost) * under.clip(0, 1)).sum(axis=-1))


def _read(curves: list[Floats], margin: float) -> tuple[Floats, Floats, Floats, Floats]:
    """AP, both costs and the share saved, (2, ...) each: at the target, and `margin` under it.

    On a flat baseline, chance decides where the target is met. Just under it, the flat part is out.
    """
    cost, ap, their_cost, their_ap = curves
    # Nothing is extrapolated: a curve that ends lower is compared there, and can only lose.
    level = np.minimum(ap[..., -1], their_ap[..., -1])
    levels = np.array([level, level - margin])
    needed, their_needed = cost_below(cost, ap, levels), cost_below(their_cost, their_ap, levels)
    shares = _share(needed, their_needed)
    return (
        levels,
        needed,
        their_needed,
        np.where(level < their_ap[..., -1], shares.clip(max=0), shares),
    )


def _share(needed: Floats, their_needed: Floats) -> Floats:
    least = 1e-9  # a first batch may hold no box
    return np.asarray(1 - np.maximum(needed, least) / np.maximum(their_needed, least))


def _noise(curves: Curves) -> float:
    """Two standard errors of a step between two points of the mean curve."""
    seeds = len(curves.ap)
    if seeds < 2:
        return 0.0
    return 2 * math.sqrt(np.diff(curves.ap).var(axis=0, ddof=1).mean() / seeds)


def _interval(draws: list[Floats], margin: float) -> tuple[float, float]:
    cost, ap, their_cost, their_ap = draws
    shares = _read(draws, margin)[-1]
    # A curve that ends under the target, for less, might have reached it with its next label.
    at_best = _share(cost[:, -1], cost_below(their_cost, their_ap, their_ap[:, -1]))
    highest = np.where(ap[:, -1] < their_ap[:, -1], np.maximum(shares[0], at_best), shares[0])
    low, high = np.quantile(shares.min(axis=0), ALPHA / 2), np.quantile(highest, 1 - ALPHA / 2)
    return float(low), float(high)


def _plausible(ours: Curves, theirs: Curves) -> list[Floats]:
    """Mean curves that other seeds and test images might give: both costs and APs, (DRAWS, K).

    The seeds' part follows Student's t, as in `paired`. All points move together, as they did
    in the runs, so what the two strategies share cancels.
    """
    rng, seeds = np.random.default_rng(0), len(ours.ap)
    pull = rng.standard_normal((DRAWS, seeds)) / np.sqrt(
        seeds * rng.chisquare(seeds - 1, (DRAWS, 1))
    )
    cost, ap, their_cost, their_ap = (
        each.mean(axis=0) + pull @ (each - each.mean(axis=0))
        for each in (ours.cost, ours.ap, theirs.cost, theirs.ap)
    )
    if ours.resampled is not None and theirs.resampled is not None:
        covariance = image_covariance(np.concatenate([ours.resampled, theirs.resampled], axis=2))
        shifts = rng.multivariate_normal(
            np.zeros(len(covariance)), covariance, DRAWS, method="eigh"
        )
        ap, their_ap = ap + shifts[:, : ap.shape[1]], their_ap + shifts[:, ap.shape[1] :]
    cost, their_cost = (
        np.maximum.accumulate(each.clip(min=1e-9), axis=1) for each in (cost, their_cost)
    )
    return [cost, ap.round(7), their_cost, their_ap.round(7)]  # rounded, so that equal stays equal
