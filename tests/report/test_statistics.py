import numpy as np
import pytest
from pytest import approx

from aldet.report.arms import group
from aldet.report.results_table import differences
from aldet.report.statistics import area, common_range, paired
from aldet.report.verdicts import judge
from benchmarks.false_verdicts import false_verdict_rate
from benchmarks.made_up import made_up_run

CURVE = np.array([0.0, 10, 20]), np.array([0.2, 0.6, 0.4])


def verdicts(*runs):
    return {each.label: each for each in judge(group([(run, "") for run in runs]))}


def test_area_is_the_mean_height_over_the_range():
    assert area(CURVE, (0, 20)) == approx(0.45)
    assert area(CURVE, (5, 15)) == approx((0.5 + 0.55) / 2)


def test_a_batch_without_boxes_adds_no_area():
    assert area((np.array([0.0, 10, 10, 20]), np.array([0, 0.2, 0.6, 0.6])), (0, 20)) == approx(
        0.35
    )


def test_nothing_is_extrapolated():
    assert common_range([CURVE, (CURVE[0] + 5, CURVE[1])]) == (5, 20)
    assert common_range([CURVE, (CURVE[0] + 20, CURVE[1])]) is None


def test_intervals_match_a_table_of_students_t():
    # The standard error is 1 / sqrt(3). With 2 degrees of freedom t is 4.303 at 5%, 9.925 at 1%.
    assert paired([1, 2, 3], comparisons=1).high == approx(2 + 4.303 / 3**0.5, abs=1e-3)
    assert paired([1, 2, 3], comparisons=5).high == approx(2 + 9.925 / 3**0.5, abs=1e-3)


def test_a_gain_that_costs_boxes_is_called_so():
    runs = []
    for seed in range(3):
        base = np.array([0.2, 0.4, 0.6]) + 0.05 * seed
        gain = np.array([0, 0.05, 0.05]) + 0.001 * seed
        runs += [
            made_up_run("random", seed, base.tolist()),
            made_up_run("greedy", seed, (base + gain).tolist(), boxes=[50, 150, 250]),
            made_up_run("same", seed, base.tolist()),
        ]
    found = verdicts(*runs)
    assert found["greedy"].words == "Better than random per image; worse than random per box."
    assert found["same"].words == "No clear difference from random per image and per box."
    assert found["greedy"].images_saved.needed == approx(27.45)


def test_too_few_seeds_or_no_baseline_give_no_verdict():
    runs = [made_up_run("bald", seed, [0.1, 0.9]) for seed in (0, 1, 2)]
    assert "random was not run" in verdicts(*runs)["bald"].words
    runs += [made_up_run("random", seed, [0.1, 0.2]) for seed in (0, 1, 7)]
    bald = verdicts(*runs)["bald"]
    assert bald.words.startswith("No verdict is possible")
    assert bald.area["images"].against_random.low is None
    assert differences([bald], "ap50", 2).rows == []  # no difference is shown without an interval


def test_the_test_images_widen_an_interval_by_what_the_seeds_share():
    shared, own = np.array([1.0, -1, 1, -1]), np.array([[1.0, 1, -1, -1], [1, -1, -1, 1], [0] * 4])
    seeds_only, deviation = 4.303 / 3**0.5, (4 / 3) ** 0.5
    assert paired([1, 2, 3], resampled=own).high == approx(2 + seeds_only, abs=1e-3)
    both = paired([1, 2, 3], resampled=own + shared)
    assert both.high == approx(2 + np.hypot(seeds_only, 1.96 * deviation), abs=1e-3)


@pytest.mark.parametrize(("strategies", "seeds"), [(1, 3), (3, 5)])
def test_equal_strategies_are_seldom_called_different(strategies, seeds):
    trials = 600
    rate = false_verdict_rate(strategies, seeds, trials, np.random.default_rng(0))
    assert 0 < rate <= 0.05 + 2 * (0.05 * 0.95 / trials) ** 0.5


def test_each_swept_budget_has_its_own_range_and_each_strategy_one_colour():
    runs = [
        (made_up_run(name, 0, [0.1, 0.2], boxes), variant)
        for variant, boxes in {"few": [1, 2], "many": [8, 9]}.items()
        for name in ("random", "mine")
    ]
    arms = group(runs)
    assert [each.ranges["boxes"] for each in judge(arms)] == [(1, 2), (1, 2), (8, 9), (8, 9)]
    assert [arm.colour for arm in arms] == ["#000000", "#0072B2"] * 2
