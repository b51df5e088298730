from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from aldet.report.saving import cost_below, saving
from aldet.report.statistics import Curves
from benchmarks.saving_coverage import CASES, coverage

BASELINE = [0.1, 0.2, 0.3, 0.4]


def seeds(*curves, step=100):
    ap = np.array(curves, float)
    return Curves(step * np.ones_like(ap).cumsum(axis=1), ap, None)


def alike(curve, step=100):
    return seeds(curve, curve, curve, step=step)


def test_the_share_is_read_where_the_curve_crosses_the_baselines_end():
    found = saving(alike([0.1, 0.3, 0.5, 0.6]), alike(BASELINE))
    assert (found.needed, found.baseline_needed, found.target_ap) == approx((250, 400, 0.4))
    assert (found.mean, found.low, found.high) == approx((0.375,) * 3)
    assert found.reached and not found.at_once


@pytest.mark.parametrize("curve", [BASELINE, [0.1, 0.4, 0.4, 0.4], [0.1, 0.5, 0.2, 0.3], [0] * 4])
def test_the_baseline_saves_nothing_against_itself(curve):
    both = seeds(curve, np.add(curve, [0, 0.02, 0, 0.01]), np.add(curve, 0.01))
    found = saving(both, both)
    assert (found.mean, found.low, found.high) == (0, 0, 0)


def test_a_lucky_peak_earns_only_its_width():
    cost, ap = np.array([100.0, 200, 300, 400]), np.array([0.1, 0.5, 0.1, 0.5])
    assert cost_below(cost, ap, np.array(0.4)) == approx(325)


def test_a_baseline_is_not_charged_for_its_flat_end():
    better = [0.1, 0.42, 0.42, 0.42, 0.42]
    assert saving(alike(better), alike([0.1, 0.4, 0.4, 0.4, 0.4])).mean == approx(1 / 32)
    # By chance the last point is the highest, which would make it 61%.
    noisy = seeds(*([0.1, 0.4 + e, 0.4 - e, 0.4 + e, 0.402 + e] for e in (-0.005, 0, 0.005)))
    assert saving(alike(better), noisy).mean == approx(1 / 32, abs=0.002)


def test_a_seed_that_never_gets_there_pulls_the_share_down():
    good, bad = [0.1, 0.4, 0.5, 0.6], [0.1, 0.1, 0.2, 0.3]
    found = saving(seeds(good, good, bad), alike(BASELINE))
    assert found.mean == approx(0.25)  # 0.5 without that seed
    assert found.low < 0 < found.high <= 0.75


def test_a_curve_that_ends_under_the_target_saves_nothing():
    slow = saving(alike([0.1, 0.15, 0.2, 0.3]), alike(BASELINE))
    assert (slow.mean, slow.read_at, slow.reached) == (approx(-1 / 3), approx(0.3), False)
    assert saving(alike([0.1, 0.5, 0.5, 0.3]), alike(BASELINE)).mean == 0
    short = saving(alike([0.1, 0.2, 0.3, 0.35], step=50), alike(BASELINE))
    assert (short.mean, short.high) == approx((0, 0.5))


def test_the_first_batch_is_always_paid_for():
    found = saving(seeds(*(np.add(BASELINE, 0.4 + e) for e in (0, 0.02, 0.05))), alike(BASELINE))
    assert (found.mean, found.high, found.at_once) == (0.75, 0.75, True)


def test_the_test_images_widen_the_interval_unless_both_strategies_share_their_luck():
    ours, theirs = alike([0.1, 0.3, 0.5, 0.6]), alike(BASELINE)
    luck = np.random.default_rng(0).normal(0, 0.02, (100, 1))
    luck *= 0.02 / luck.std(ddof=1)
    ours = replace(ours, resampled=ours.ap[:, None] + luck)
    shared = saving(ours, replace(theirs, resampled=theirs.ap[:, None] + luck))
    assert (shared.low, shared.high) == approx((0.375, 0.375), abs=1e-4)
    # 1.96 x 0.02 of AP is 19.6 of the baseline's 400 boxes.
    apart = saving(ours, replace(theirs, resampled=theirs.ap[:, None] + 0 * luck))
    assert (apart.low, apart.high) == approx((0.375 - 0.049, 0.375 + 0.049), abs=0.003)


def test_two_seeds_give_no_interval():
    assert saving(seeds(BASELINE, BASELINE), seeds(BASELINE, BASELINE)).low is None


def test_an_equal_strategy_centres_on_no_saving():
    found = coverage(CASES["equal"], seeds=3, trials=40)
    assert abs(found["median"]) < 0.05 and found["covered"] >= 0.9
