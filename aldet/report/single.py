"""One run's summary, the tables that `dvc plots` reads, and its closing table."""

import json
from pathlib import Path

import pandas as pd
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from aldet.records.files import replacing, set_aside
from aldet.records.results import Run
from aldet.report.arms import compute_seconds, cost_of, costs
from aldet.report.figures.chart import spoken
from aldet.report.text import write_csv


def write_summary(run: Run, path: Path) -> None:
    """A handful of numbers, so that `dvc metrics diff` stays readable."""
    last = run.cycles[-1]
    summary = {
        "cycle": last.cycle,
        "images": last.images,
        "boxes": last.boxes,
        "ap50": round(last.evaluation.overall.ap50, 4),
        "ap": round(last.evaluation.overall.ap, 4),
        "seconds": round(compute_seconds(run)),
    }
    set_aside(path, mark=b'{\n  "cycle": ')
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(summary, indent=2) + "\n")


def write_plots(run: Run, folder: Path) -> None:
    final = run.cycles[-1].evaluation
    errors = [("share", name, value) for name, value in final.shares.items()]
    errors += [("dAP", name, value) for name, value in final.dap.items()]
    slices = [
        (spoken(attribute), value, each.ap50, each.ap, each.boxes)
        for attribute, values in {"class": final.classes, **final.slices}.items()
        for value, each in values.items()
    ]
    tables = {
        "curve": _curve(run),
        "errors": pd.DataFrame(errors, columns=["attribute", "value", "fraction"]),
        "slices": pd.DataFrame(slices, columns=["attribute", "value", "ap50", "ap", "boxes"]),
        "histograms": _histograms(run),
    }
    for name, table in tables.items():
        # DVC pastes these cells into a <script> element, which a "<" could close.
        table = table.assign(strategy=run.strategy, data=run.data)
        path = folder / f"{name}.csv"
        set_aside(path, mark=b",strategy,data")
        write_csv(table.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}", regex=True), path)


def print_table(run: Run) -> None:
    table = Table(box=SIMPLE_HEAD)
    formats = {"cycle": "d", "images": ",d", "boxes": ",d", "ap50": ".3f", "ap": ".3f"}
    formats |= {"tied_share": ".0%", "score_seconds": ".1f", "train_seconds": ".1f"}
    for name in ("Cycle", "Images", "Boxes", "AP50", "AP", "Tied", "Score (s)", "Train (s)"):
        table.add_column(name, justify="right")
    for row in _curve(run).to_dict("records"):
        table.add_row(*(format(row[name], spec) for name, spec in formats.items()))
    print(f"\n{run.strategy} on {run.data}, seed {run.seed}")
    Console().print(table)
    if run.ended:
        print(f"Ended after cycle {run.cycles[-1].cycle}: {run.ended}.")
    print("Figures are in plots/figures.")


def _curve(run: Run) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cycle": cycle.cycle,
            **{cost: cost_of(run, cycle, cost) for cost in costs([run])},
            "ap50": cycle.evaluation.overall.ap50,
            "ap": cycle.evaluation.overall.ap,
            "tied_share": cycle.tied_share,
            **{f"{step}_seconds": spent for step, spent in vars(cycle.seconds).items()},
        }
        for cycle in run.cycles
    )


def _histograms(run: Run) -> pd.DataFrame:
    """What the strategy chose, without the first batch unless that is all, beside the pool."""
    chosen, rows = run.cycles[1:] or run.cycles, []
    for attribute, pool in run.pool_histograms.items():
        counts = {value: sum(c.histograms[attribute][value] for c in chosen) for value in pool}
        selected, pooled = max(sum(counts.values()), 1), max(sum(pool.values()), 1)
        rows += [(spoken(attribute), v, counts[v] / selected, pool[v] / pooled) for v in pool]
    return pd.DataFrame(rows, columns=["attribute", "value", "share", "pool_share"])
