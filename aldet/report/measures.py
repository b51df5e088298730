"""Paired differences between two strategies' runs, over seeds and test images."""

from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats
from aldet.records.results import Run
from aldet.report.arms import curve, resampled_curve
from aldet.report.statistics import MIN_SEEDS, Difference, area_weights, paired

Pairs = list[tuple[Run, Run]]  # a run and the baseline's, for each seed
Reading = tuple[float, Floats | None]  # a number from one run, and the same for each resample


@dataclass(frozen=True)
class ClassChange:
    """One class in the final models. All are means over the paired seeds."""

    test_boxes: int
    bought: float  # boxes
    baseline_bought: float
    ap: float
    baseline_ap: float
    difference: Difference


def final_difference(
    pairs: Pairs, metric: str, name: str | None = None, min_seeds: int = MIN_SEEDS
) -> Difference:
    """In the last models' AP: overall, or on the class `name`."""
    readings = [(_final(a, metric, name), _final(b, metric, name)) for a, b in pairs]
    return _difference(readings, 1, min_seeds)


def area_difference(
    pairs: Pairs, cost: str, metric: str, span: tuple[float, float], comparisons: int
) -> Difference:
    def read(run: Run) -> Reading:
        (spent, ap), resampled = curve(run, cost, metric), resampled_curve(run, metric)
        weights = area_weights(spent, span)
        return float(ap @ weights), None if resampled is None else resampled @ weights

    return _difference([(read(a), read(b)) for a, b in pairs], comparisons, MIN_SEEDS)


def class_changes(pairs: Pairs, metric: str) -> dict[str, ClassChange]:
    """The commonest class first."""
    classes, changes = pairs[0][0].cycles[-1].evaluation.classes, {}
    for name in sorted(classes, key=lambda name: -classes[name].boxes):
        bought = np.mean([[_bought(run, name) for run in pair] for pair in pairs], axis=0)
        ap = np.mean([[_final(run, metric, name)[0] for run in pair] for pair in pairs], axis=0)
        difference = final_difference(pairs, metric, name)
        changes[name] = ClassChange(
            classes[name].boxes, bought.item(0), bought.item(1), ap.item(0), ap.item(1), difference
        )
    return changes


def covers_images(pairs: Pairs) -> bool:
    """Whether the intervals can allow for the test images."""
    return all(cycle.evaluation.resampled for pair in pairs for run in pair for cycle in run.cycles)


def _bought(run: Run, name: str) -> int:
    return sum(cycle.histograms["class"].get(name, 0) for cycle in run.cycles)


def _final(run: Run, metric: str, name: str | None) -> Reading:
    last = run.cycles[-1].evaluation
    precision = last.overall if name is None else last.classes[name]
    resampled = last.resampled if name is None else last.resampled_classes.get(name)
    return getattr(precision, metric), resampled.values(metric) if resampled else None


def _difference(
    readings: list[tuple[Reading, Reading]], comparisons: int, min_seeds: int
) -> Difference:
    found = [a - b for (_, a), (_, b) in readings if a is not None and b is not None]
    resampled = np.array(found) if len(found) == len(readings) else None
    return paired([a - b for (a, _), (b, _) in readings], comparisons, resampled, min_seeds)
