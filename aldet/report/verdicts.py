"""Each strategy against its baseline, in numbers and in plain words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aldet.records.results import Run
from aldet.report.arms import Arm, compute_seconds, costs, curve, curves
from aldet.report.fairness import is_ceiling
from aldet.report.measures import (
    ClassChange,
    Pairs,
    area_difference,
    class_changes,
    covers_images,
    final_difference,
)
from aldet.report.saving import Saving, final_rise, saving
from aldet.report.statistics import MIN_SEEDS, Difference, area, common_range, paired

Ranges = dict[str, tuple[float, float]]  # by cost; a cost without a common range is absent


@dataclass(frozen=True)
class Measure:
    mean: float
    deviation: float | None  # over seeds
    against_random: Difference | None  # or against whichever baseline was named


@dataclass(frozen=True)
class Verdict:
    label: str
    baseline: str
    seeds: list[int]
    paired_seeds: int  # those that the baseline also ran
    covers_test_images: bool  # else the intervals cover the seeds only
    boxes_saved: Saving | None
    images_saved: Saving | None
    money_saved: Saving | None
    reached: int | None  # the seeds that end at or above the baseline's mean final AP
    final_ap50: Measure
    final_ap: Measure
    final_images: Measure
    final_boxes: Measure
    final_rise: Difference | None  # over the last third of its own cycles
    ranges: Ranges
    area: dict[str, Measure]  # by cost, over its range
    classes: dict[str, ClassChange]
    compute_seconds: Measure
    words: str

    @property
    def savings(self) -> dict[str, Saving]:
        every = {"boxes": self.boxes_saved, "images": self.images_saved, "money": self.money_saved}
        return {cost: each for cost, each in every.items() if each}


def ranges(arms: list[Arm], against: str) -> Ranges:
    """The arms of each baseline have their own, since a sweep may be over the budget."""
    runs = [run for arm in arms if arm.against == against for run in arm.runs]
    spans = {cost: common_range([curve(run, cost) for run in runs]) for cost in costs(runs)}
    return {cost: span for cost, span in spans.items() if span}


def comparisons(arms: list[Arm]) -> int:
    """The tests that verdicts rest on: an area by each cost, for each strategy."""
    kinds = max(len(costs(arm.runs)) for arm in arms)
    return kinds * max(1, sum(not arm.is_baseline for arm in arms))


def judge(arms: list[Arm], metric: str = "ap50") -> list[Verdict]:
    spans = {against: ranges(arms, against) for against in {arm.against for arm in arms}}
    return [_judge(arm, arms, spans[arm.against], metric) for arm in arms]


def _judge(arm: Arm, arms: list[Arm], spans: Ranges, metric: str) -> Verdict:
    baseline = arm.baseline(arms)
    shared = arm.pairs(baseline) if baseline else []
    pairs = [] if arm.is_baseline else shared

    def measure(of: Callable[[Run], float]) -> Measure:
        against = paired([of(a) - of(b) for a, b in pairs]) if pairs else None
        return _measure([of(run) for run in arm.runs], against)

    def final(of: str) -> Measure:
        against = final_difference(pairs, of) if pairs else None
        return _measure([getattr(each.overall, of) for each in arm.finals], against)

    areas = {
        cost: _measure(
            [area(curve(run, cost, metric), span) for run in arm.runs],
            area_difference(pairs, cost, metric, span, comparisons(arms)) if pairs else None,
        )
        for cost, span in spans.items()
    }
    savings, own = _savings(pairs, metric), curves(arm.runs, "images", metric)
    return Verdict(
        label=arm.label,
        baseline=arm.against,
        seeds=[run.seed for run in arm.runs],
        paired_seeds=len(shared),
        covers_test_images=covers_images(pairs or arm.pairs(arm)),
        boxes_saved=savings.get("boxes"),
        images_saved=savings.get("images"),
        money_saved=savings.get("money"),
        reached=_reached(pairs, metric, savings["boxes"].target_ap) if savings else None,
        final_ap50=final("ap50"),
        final_ap=final("ap"),
        final_images=measure(lambda run: run.cycles[-1].images),
        final_boxes=measure(lambda run: run.cycles[-1].boxes),
        final_rise=final_rise(own) if own.ap.shape[1] > 1 else None,
        ranges=spans,
        area=areas,
        classes=class_changes(pairs, metric) if pairs else {},
        compute_seconds=measure(compute_seconds),
        words=_plain(arm) or _words(areas, len(pairs), arm.against),
    )


def _measure(values: list[float], against: Difference | None) -> Measure:
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Measure(float(np.mean(values)), deviation, against)


def _savings(pairs: Pairs, metric: str) -> dict[str, Saving]:
    ours, theirs = [a for a, _ in pairs], [b for _, b in pairs]
    if not pairs or any(len(run.cycles) < 2 for run in ours + theirs):
        return {}
    return {
        cost: saving(curves(ours, cost, metric), curves(theirs, cost, metric))
        for cost in costs(ours + theirs)
    }


def _reached(pairs: Pairs, metric: str, target: float) -> int:
    return sum(getattr(run.cycles[-1].evaluation.overall, metric) >= target for run, _ in pairs)


def _plain(arm: Arm) -> str | None:
    """What there is to say of an arm that is compared with nothing."""
    if is_ceiling(arm.runs[0]):
        return "Trained once, on every label."
    return "The baseline." if arm.is_baseline else None


def _words(areas: dict[str, Measure], seeds: int, baseline: str) -> str:
    if not seeds:
        return f"No verdict is possible: {baseline} was not run with the same seeds."
    if seeds < MIN_SEEDS:
        lack = f"it takes {MIN_SEEDS} seeds shared with {baseline}, not {seeds}"
        return f"No verdict is possible: {lack}."
    if not areas:
        return "No verdict is possible: the curves share no range of cost."
    outcomes = {1: "better than", -1: "worse than", 0: "no clear difference from"}
    units: dict[str, list[str]] = {}
    for cost, measure in areas.items():
        assert measure.against_random
        unit = {"images": "per image", "boxes": "per box", "money": "for the money"}[cost]
        units.setdefault(outcomes[measure.against_random.sign], []).append(unit)
    words = "; ".join(f"{what} {baseline} {' and '.join(per)}" for what, per in units.items())
    return f"{words[0].upper()}{words[1:]}."
