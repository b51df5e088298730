"""By simulation: how often is any of several equal strategies called different from random?"""

import numpy as np

from aldet.records.results import Run
from aldet.report.arms import BASELINE, group
from aldet.report.measures import area_difference
from aldet.report.verdicts import comparisons, ranges
from benchmarks.made_up import made_up_run
from benchmarks.results import record

CYCLES = 5
TRIALS = 4000


def equal_runs(names: list[str], seed: int, rng: np.random.Generator) -> list[Run]:
    """As in a grid, runs share their first point. Then each drifts, with heavy-tailed noise."""
    trend = 0.7 - 0.4 / np.arange(1, CYCLES + 1) + rng.normal(0, 0.03)
    first, runs = rng.poisson(50), []
    for name in names:
        noise = np.cumsum(rng.normal(0, 0.01, CYCLES - 1)) + 0.015 * rng.standard_t(5, CYCLES - 1)
        boxes = np.cumsum([first, *rng.poisson(50, CYCLES - 1)])
        runs.append(made_up_run(name, seed, (trend + np.r_[0, noise]).tolist(), boxes.tolist()))
    return runs


def false_verdict_rate(strategies: int, seeds: int, trials: int, rng: np.random.Generator) -> float:
    names = [BASELINE, *(f"equal{n}" for n in range(strategies))]

    def any_false() -> bool:
        arms = group([(run, "") for seed in range(seeds) for run in equal_runs(names, seed, rng)])
        spans = ranges(arms, BASELINE)
        return any(
            area_difference(arm.pairs(arms[0]), cost, "ap50", span, comparisons(arms)).sign
            for arm in arms[1:]
            for cost, span in spans.items()
        )

    return sum(any_false() for _ in range(trials)) / trials


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    rates = {
        f"{k} strategies, {n} seeds": false_verdict_rate(k, n, TRIALS, generator)
        for k, n in [(1, 3), (3, 3), (3, 10), (15, 3)]
    }
    record("false_verdicts", rates | {"trials": TRIALS})
