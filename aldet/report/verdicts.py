"""Each strategy against random sampling, in numbers and in plain words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from aldet.records.results import Run
from aldet.report.arms import BASELINE, Arm, compute_seconds, costs, curve
from aldet.report.fairness import is_ceiling
from aldet.report.statistics import (
    MIN_SEEDS,
    Difference,
    area,
    common_range,
    cost_to_reach,
    paired,
)

Ranges = dict[str, tuple[float, float]]  # by cost; a cost without a common range is absent


@dataclass(frozen=True)
class Measure:
    mean: float
    deviation: float | None  # over seeds
    against_random: Difference | None


@dataclass(frozen=True)
class Verdict:
    label: str
    seeds: list[int]
    paired_seeds: int  # those that random also ran
    final_ap50: Measure
    final_ap: Measure
    final_boxes: Measure
    ranges: Ranges
    area: dict[str, Measure]  # by cost, over its range
    reached: int  # the seeds in which it reached random's final AP50
    needed: dict[str, Measure]  # for that, by cost; empty unless it did so in every seed
    compute_seconds: Measure
    words: str


def ranges(arms: list[Arm], variant: str) -> Ranges:
    """Each variant has its own, since a sweep may be over the budget."""
    runs = [run for arm in arms if arm.variant == variant for run in arm.runs]
    spans = {cost: common_range([curve(run, cost) for run in runs]) for cost in costs(runs)}
    return {cost: span for cost, span in spans.items() if span}


def comparisons(arms: list[Arm]) -> int:
    """The tests that verdicts rest on: an area by each cost, for each strategy."""
    kinds = max(len(costs(arm.runs)) for arm in arms)
    return kinds * max(1, sum(arm.strategy != BASELINE for arm in arms))


def judge(arms: list[Arm]) -> list[Verdict]:
    spans = {variant: ranges(arms, variant) for variant in {arm.variant for arm in arms}}
    return [_judge(arm, arm.baseline(arms), spans[arm.variant], comparisons(arms)) for arm in arms]


def _judge(arm: Arm, random: Arm | None, spans: Ranges, tests: int) -> Verdict:
    pairs = arm.pairs(random) if random else []

    def summarise(values: list[float], differences: list[float]) -> Measure:
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        against = paired(differences, tests) if differences and arm is not random else None
        return Measure(float(np.mean(values)), deviation, against)

    def measure(of: Callable[[Run], float]) -> Measure:
        return summarise([of(run) for run in arm.runs], [of(a) - of(b) for a, b in pairs])

    # Averaging only the seeds that got there would flatter the strategy.
    reached = sum(_needed(ours, theirs, "images") is not None for ours, theirs in pairs)
    needed = {}
    for cost in costs(arm.runs) if pairs and reached == len(pairs) else ():
        both = np.array([[_needed(run, pair[1], cost) for run in pair] for pair in pairs])
        needed[cost] = summarise(both[:, 0].tolist(), (both[:, 0] - both[:, 1]).tolist())
    areas = {cost: measure(partial(_area, cost, span)) for cost, span in spans.items()}
    return Verdict(
        label=arm.label,
        seeds=[run.seed for run in arm.runs],
        paired_seeds=len(pairs),
        final_ap50=measure(lambda run: run.cycles[-1].evaluation.overall.ap50),
        final_ap=measure(lambda run: run.cycles[-1].evaluation.overall.ap),
        final_boxes=measure(lambda run: run.cycles[-1].boxes),
        ranges=spans,
        area=areas,
        reached=reached,
        needed=needed,
        compute_seconds=measure(compute_seconds),
        words=_plain(arm, random) or _words(areas, len(pairs)),
    )


def _plain(arm: Arm, random: Arm | None) -> str | None:
    """What there is to say of an arm that chose nothing."""
    if is_ceiling(arm.runs[0]):
        return "Trained once, on every label."
    return "The baseline." if arm is random else None


def _area(cost: str, span: tuple[float, float], run: Run) -> float:
    return area(curve(run, cost), span)


def _needed(run: Run, random: Run, cost: str) -> float | None:
    return cost_to_reach(curve(run, cost), random.cycles[-1].evaluation.overall.ap50)


def _words(areas: dict[str, Measure], seeds: int) -> str:
    if not seeds:
        return "No verdict is possible: random was not run with the same seeds."
    if seeds < MIN_SEEDS:
        return (
            f"No verdict is possible: it takes {MIN_SEEDS} seeds shared with random, not {seeds}."
        )
    if not areas:
        return "No verdict is possible: the curves share no range of cost."
    outcomes = {
        1: "better than random",
        -1: "worse than random",
        0: "no clear difference from random",
    }
    units: dict[str, list[str]] = {}
    for cost, measure in areas.items():
        assert measure.against_random
        unit = {"images": "per image", "boxes": "per box", "money": "for the money"}[cost]
        units.setdefault(outcomes[measure.against_random.sign], []).append(unit)
    return (
        "; ".join(f"{what} {' and '.join(per)}" for what, per in units.items()).capitalize() + "."
    )
