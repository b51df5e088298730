"""Which figures a report has, in which order. Each is drawn when its function is called."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from aldet.report.arms import Arm, costs
from aldet.report.figures import curves, outcomes, pictures, selected, slices
from aldet.report.figures.chart import Chart

Drawing = Callable[[], Chart | None]


@dataclass(frozen=True)
class Results:
    arms: list[Arm]
    ceilings: list[Arm] = field(default_factory=list)  # trained on the whole pool
    difficulty: pd.Series | None = None  # AP50 by pool image, hardest first
    galleries: dict[str, pictures.Gallery] = field(default_factory=dict)  # by arm's label
    metric: str = "ap50"  # of the curves and the verdict


def sections(results: Results) -> dict[str, list[Drawing]]:
    arms, run = results.arms, results.arms[0].runs[0]
    attributes = [name for name, counts in run.pool_histograms.items() if any(counts.values())]
    sliced = [name for name in attributes if run.cycles[-1].evaluation.slices.get(name)]
    rated = [] if results.difficulty is None else [results.difficulty]
    return {
        "Learning curves": [
            partial(curves.learning_curves, arms, results.ceilings, cost, results.metric)
            for cost in costs([arm.runs[0] for arm in arms])
        ],
        "Final models": [
            partial(draw, arms)
            for draw in (outcomes.final_errors, outcomes.error_costs, outcomes.by_class)
        ],
        "What was selected": [partial(selected.distributions, arms, name) for name in attributes],
        "Difficulty": [partial(selected.difficulty, arms, ap50) for ap50 in rated],
        "Cost": [partial(outcomes.relative_cost, arms)],
        "Are hard conditions chosen?": [
            partial(slices.hard_and_chosen, arms, name) for name in sliced
        ],
        "Pictures": [
            partial(pictures.pictures, arm, gallery)
            for arm in arms
            if (gallery := results.galleries.get(arm.label)) and gallery.examples
        ],
    }
