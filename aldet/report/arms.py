"""Runs grouped by what is being compared. An arm is one strategy, over its seeds."""

import itertools
from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats
from aldet.records.budget import Prices
from aldet.records.results import Cycle, Evaluation, Run

BASELINE = "random"

# Okabe and Ito's colours, then Paul Tol's muted ones. No palette keeps sixteen apart for every
# eye, so figures also name each arm beside its marks.
COLOURS = {
    "random": "#000000",
    "bald": "#0072B2",
    "eiou": "#D55E00",
    "entropy": "#009E73",
    "objectness_bald": "#CC79A7",
    "objectness_entropy": "#E69F00",
    "all": "#56B4E9",
    "bald-max": "#332288",
    "eiou-max": "#882255",
    "entropy-max": "#999933",
    "objectness_bald-max": "#44AA99",
    "objectness_bald-p95": "#AA4499",
    "objectness_bald-p99": "#117733",
    "objectness_entropy-max": "#CC6677",
    "objectness_entropy-p95": "#DDCC77",
    "objectness_entropy-p99": "#88CCEE",
}
# Strategies that are seldom compared with those above, and so can reuse their colours.
LATER_COLOURS = {"gmm": "#0072B2", "eff": "#D55E00", "core_set": "#CC79A7", "llal": "#E69F00"}
LATER_COLOURS |= {"mc25": "#56B4E9", "ensemble": "#332288"}
LATER_COLOURS |= {"gain": "#009E73"}


@dataclass(frozen=True)
class Arm:
    strategy: str
    variant: str  # the values of swept settings, such as "train.lr=0.01"; mostly empty
    colour: str
    runs: list[Run]  # one for each seed

    @property
    def label(self) -> str:
        return f"{self.strategy}, {self.variant}" if self.variant else self.strategy

    @property
    def finals(self) -> list[Evaluation]:
        return [run.cycles[-1].evaluation for run in self.runs]

    @property
    def final_ap50(self) -> float:
        return float(np.mean([final.overall.ap50 for final in self.finals]))

    def baseline(self, arms: list["Arm"]) -> "Arm | None":
        """Random sampling under the same settings."""
        wanted = (BASELINE, self.variant)
        return next((arm for arm in arms if (arm.strategy, arm.variant) == wanted), None)

    def pairs(self, other: "Arm") -> list[tuple[Run, Run]]:
        """Runs of the same seed, which began with the same batch and model."""
        by_seed = {run.seed: run for run in other.runs}
        return [(run, by_seed[run.seed]) for run in self.runs if run.seed in by_seed]


def group(runs: list[tuple[Run, str]]) -> list[Arm]:
    """From runs with their variants to arms, with random first."""
    runs = sorted(runs, key=lambda each: each[0].seed)
    keys = sorted({(variant, run.strategy != BASELINE, run.strategy) for run, variant in runs})
    colours = _colours({run.strategy for run, _ in runs})
    return [
        Arm(
            name, variant, colours[name], [r for r, v in runs if (v, r.strategy) == (variant, name)]
        )
        for variant, _, name in keys
    ]


def _colours(strategies: set[str]) -> dict[str, str]:
    """The paper's strategies have the same colour in every report. Others get one that is free."""
    fixed = {name: colour for name, colour in COLOURS.items() if name in strategies}
    for name, colour in LATER_COLOURS.items():
        if name in strategies and colour not in fixed.values():
            fixed[name] = colour
    free = [colour for colour in [*COLOURS.values(), "#777777"][1:] if colour not in fixed.values()]
    return fixed | dict(zip(sorted(strategies - fixed.keys()), itertools.cycle(free), strict=False))


def costs(runs: list[Run]) -> list[str]:
    """The measures of labelling that curves are drawn and judged by."""
    priced = all(run.settings["acquire"].get("unit") == "money" for run in runs)
    return ["images", "boxes", "money"] if priced else ["images", "boxes"]


def cost_of(run: Run, cycle: Cycle, cost: str) -> float:
    if cost == "money":
        prices = Prices(*(run.settings["acquire"][f"price_{of}"] for of in ("image", "box")))
        return prices.of(cycle.images, float(cycle.boxes))
    return cycle.images if cost == "images" else cycle.boxes


def curve(run: Run, cost: str) -> tuple[Floats, Floats]:
    """The cost so far, and AP50: (cycles,) each."""
    spent = [cost_of(run, cycle, cost) for cycle in run.cycles]
    return np.array(spent, float), np.array([c.evaluation.overall.ap50 for c in run.cycles])


def compute_seconds(run: Run) -> float:
    """Scoring and training. Evaluation is the study's cost, and not the strategy's."""
    return sum(cycle.seconds.score + cycle.seconds.train for cycle in run.cycles)
