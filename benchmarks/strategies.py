"""The study of cost: a grid in one process, and the tables that docs/strategies.md shows.

`run` may be started once for each core, with other seeds. Finished runs are skipped.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from aldet.commands.jobs import plan
from aldet.records.files import load, save
from aldet.records.results import Run
from aldet.report.arms import BASELINE, Arm, compute_seconds, curve, group
from aldet.report.comparison import write_comparison
from aldet.report.fairness import refuse_mixing
from aldet.report.results_table import Table
from aldet.report.sections import Results
from aldet.report.statistics import area, cost_to_reach, paired
from aldet.report.verdicts import ranges
from aldet.study.folder import Study
from aldet.study.settings import load_settings
from benchmarks.grid import run_jobs

CONTROLS = ("most_boxes", "fewest_boxes")

app = typer.Typer(add_completion=False)


@app.command()
def run(
    out: Path,
    names: list[str],
    seeds: Annotated[str, typer.Option()],
    params: Path = Path("params.yaml"),
) -> None:
    settings = load_settings(params)
    jobs = plan(settings, names, [int(seed) for seed in seeds.split(",")], {})
    waiting = [job for job in jobs if not (out / f"{job.name}.json").is_file()]
    with tempfile.TemporaryDirectory() as folder:
        for job, result in run_jobs(Study(Path(folder), settings), waiting):
            save(out / f"{job.name}.json", result)


@app.command()
def report(out: Path) -> None:
    """Writes the usual comparison under `out`, and prints the tables, with plain 95% intervals."""
    runs = {path.stem: load(path, Run) for path in sorted(out.glob("*.json"))}
    refuse_mixing(runs, [])
    arms = group([(each, "") for each in runs.values()])
    for verdict in write_comparison(Results(arms), list(runs), out):
        print(f"{verdict.label}: {verdict.words}")
    print(ranges(arms, ""), levels(arms).markdown(), differences(arms).markdown(), sep="\n")


def levels(arms: list[Arm]) -> Table:
    header = ["Strategy", "AP50 by cycle", "Final AP50", "Images", "Boxes", "Compute (s)"]
    rows = []
    for arm in arms:
        ap50 = 100 * np.array([curve(each, "boxes")[1] for each in arm.runs])
        spent = [(r.cycles[-1].images, r.cycles[-1].boxes, compute_seconds(r)) for r in arm.runs]
        rising = ", ".join(f"{value:.1f}" for value in ap50.mean(axis=0)[:-1])
        final = f"{ap50[:, -1].mean():.1f} ± {ap50[:, -1].std(ddof=1):.1f}"
        rows.append([arm.label, rising, final, *(f"{x:,.0f}" for x in np.mean(spent, axis=0))])
    return Table(header, rows)


def differences(arms: list[Arm]) -> Table:
    by_name, spans = {arm.strategy: arm for arm in arms}, ranges(arms, "")
    columns = [(BASELINE, "images"), (BASELINE, "boxes"), *((c, "boxes") for c in CONTROLS)]
    columns = [(name, cost) for name, cost in columns if name in by_name and cost in spans]

    def gap(arm: Arm, other: str, cost: str) -> str:
        areas = [[area(curve(r, cost), spans[cost]) for r in p] for p in arm.pairs(by_name[other])]
        return "" if arm.strategy == other else interval([100 * (a - b) for a, b in areas], 1)

    header = [f"By {cost}, less {name}" for name, cost in columns]
    rows = [
        [arm.label, *(gap(arm, *each) for each in columns), saved(arm, by_name[BASELINE])]
        for arm in arms[1:]
    ]
    return Table(["Strategy", *header, "Boxes saved (%)"], rows)


def saved(arm: Arm, random: Arm) -> str:
    """In reaching random's final AP50, against where random itself first reached it."""
    shares = []
    for pair in arm.pairs(random):
        target = pair[1].cycles[-1].evaluation.overall.ap50
        ours, theirs = (cost_to_reach(curve(each, "boxes"), target) for each in pair)
        shares.append(100 * (1 - ours / theirs) if ours and theirs else None)
    reached = [share for share in shares if share is not None]
    missed = f"not reached in {len(shares) - len(reached)} of {len(shares)}"
    return interval(reached, 0) if len(reached) == len(shares) else missed


def interval(values: list[float], digits: int) -> str:
    found = paired(values, comparisons=1)
    mean, *ends = (
        f"{x:+z.{digits}f}" for x in (found.mean, found.low, found.high) if x is not None
    )
    return f"{mean} ({' to '.join(ends)})" if ends else mean


if __name__ == "__main__":
    app()
