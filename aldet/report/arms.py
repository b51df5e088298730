"""Runs grouped by what is being compared. An arm is one strategy, over its seeds."""

from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats
from aldet.records.results import Evaluation, Run

BASELINE = "random"
COSTS = ("images", "boxes")

# Okabe and Ito's colours, then Paul Tol's muted ones. No palette keeps sixteen apart for every
# eye, so figures also name each arm beside its marks.
PALETTE = [
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733"),
    *("#CC6677", "#DDCC77", "#88CCEE", "#777777"),
]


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
    """From runs with their variants to arms, random first and in black."""
    keys = sorted({(v, run.strategy != BASELINE, run.strategy) for run, v in runs})
    arms: list[Arm] = []
    coloured = 0
    for variant, _, strategy in keys:
        black = strategy == BASELINE and not arms
        colour = "#000000" if black else PALETTE[coloured % len(PALETTE)]
        coloured += not black
        members = [run for run, v in runs if (v, run.strategy) == (variant, strategy)]
        arms.append(Arm(strategy, variant, colour, sorted(members, key=lambda run: run.seed)))
    return arms


def curve(run: Run, cost: str) -> tuple[Floats, Floats]:
    """Images or boxes labelled, and AP50: (cycles,) each."""
    spent = [getattr(cycle, cost) for cycle in run.cycles]
    return np.array(spent, float), np.array([c.evaluation.overall.ap50 for c in run.cycles])


def compute_seconds(run: Run) -> float:
    """Scoring and training. Evaluation is the study's cost, and not the strategy's."""
    return sum(cycle.seconds.score + cycle.seconds.train for cycle in run.cycles)
