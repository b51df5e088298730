"""Runs grouped by what is being compared. An arm is one strategy, over its seeds."""

import itertools
from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats
from aldet.records.budget import Prices
from aldet.records.errors import AldetError, suggest
from aldet.records.results import Cycle, Evaluation, Run
from aldet.report.statistics import Curves

BASELINE = "random"
METRICS = {"ap50": "AP50", "ap": "AP"}  # that a verdict can be on, with their names in print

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
LATER_COLOURS |= {"gain": "#D55E00", "ppal": "#CC79A7", "balanced": "#0072B2"}


@dataclass(frozen=True)
class Arm:
    strategy: str
    variant: str  # the values of swept settings, such as "train.lr=0.01"; mostly empty
    colour: str
    runs: list[Run]  # one for each seed
    against: str  # its baseline's label, which may be its own

    @property
    def label(self) -> str:
        return _label(self.strategy, self.variant)

    @property
    def is_baseline(self) -> bool:
        return self.label == self.against

    @property
    def finals(self) -> list[Evaluation]:
        return [run.cycles[-1].evaluation for run in self.runs]

    def final(self, metric: str = "ap50") -> float:
        return float(np.mean([getattr(final.overall, metric) for final in self.finals]))

    def baseline(self, arms: list[Arm]) -> Arm | None:
        return next((arm for arm in arms if arm.label == self.against), None)

    def bounds(self, arm: Arm) -> bool:
        """Whether this is the arm's ceiling, whose variant leaves out what concerns the budget."""
        return {*self.variant.split(", ")} <= {"", *arm.variant.split(", ")}

    def pairs(self, other: Arm) -> list[tuple[Run, Run]]:
        """Runs of the same seed, which began with the same batch and model."""
        by_seed = {run.seed: run for run in other.runs}
        return [(run, by_seed[run.seed]) for run in self.runs if run.seed in by_seed]


def group(runs: list[tuple[Run, str]], against: str | None = None) -> list[Arm]:
    """From runs with their variants to arms, with random first.

    `against` is a strategy, which each variant then has its own runs of, or one arm's label.
    """
    runs = sorted(runs, key=lambda each: each[0].seed)
    keys = sorted({(variant, run.strategy != BASELINE, run.strategy) for run, variant in runs})
    colours = _colours({run.strategy for run, _ in runs})
    names = [*colours, *(_label(name, variant) for variant, _, name in keys if variant)]
    chosen = BASELINE if against is None else _find(against, names)
    return [
        Arm(
            name,
            variant,
            colours[name],
            [run for run, its in runs if (its, run.strategy) == (variant, name)],
            _label(chosen, variant) if chosen in [BASELINE, *colours] else chosen,
        )
        for variant, _, name in keys
    ]


def baseline_name(arms: list[Arm]) -> str:
    """What all are compared against: one arm's label, or else the strategy of each variant's."""
    labels = {arm.against for arm in arms}
    return labels.pop() if len(labels) == 1 else labels.pop().partition(", ")[0]


def _label(strategy: str, variant: str) -> str:
    return f"{strategy}, {variant}" if variant else strategy


def _find(typed: str, names: list[str]) -> str:
    """A label prints a setting as True or None, and params.yaml has true and null."""

    def plain(name: str) -> str:
        return name.lower().replace(" ", "").replace("=null", "=none")

    found = [typed] if typed in names else [name for name in names if plain(name) == plain(typed)]
    if not found:
        choices = suggest(typed, [f'"{name}"' if " " in name else name for name in names])
        raise AldetError(f"There are no runs of {typed!r} to compare against. {choices}")
    return found[0]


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


def curve(run: Run, cost: str, metric: str = "ap50") -> tuple[Floats, Floats]:
    """The cost so far, and AP: (cycles,) each."""
    spent = [cost_of(run, cycle, cost) for cycle in run.cycles]
    ap = [getattr(cycle.evaluation.overall, metric) for cycle in run.cycles]
    return np.array(spent, float), np.array(ap)


def resampled_curve(run: Run, metric: str) -> Floats | None:
    """(resamples, cycles), or None for a run that was recorded without them."""
    found = [each.values(metric) for cycle in run.cycles if (each := cycle.evaluation.resampled)]
    return np.array(found).T if len(found) == len(run.cycles) else None


def curves(runs: list[Run], cost: str, metric: str) -> Curves:
    cycles = min(len(run.cycles) for run in runs)  # a target may end some seeds early
    both = np.array([np.array(curve(run, cost, metric))[:, :cycles] for run in runs])
    found = [each[:, :cycles] for run in runs if (each := resampled_curve(run, metric)) is not None]
    return Curves(both[:, 0], both[:, 1], np.array(found) if len(found) == len(runs) else None)


def compute_seconds(run: Run) -> float:
    """Scoring and training. Evaluation is the study's cost, and not the strategy's."""
    return sum(cycle.seconds.score + cycle.seconds.train for cycle in run.cycles)
