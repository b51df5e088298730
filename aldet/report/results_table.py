"""A comparison's tables, as cells and in three formats."""

import statistics
from collections import defaultdict
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from aldet.records.results import Run
from aldet.report import text
from aldet.report.arms import METRICS, Arm, curve
from aldet.report.statistics import MIN_SEEDS, Difference
from aldet.report.verdicts import Measure, Verdict
from aldet.report.wording import MISSING, difference, points, share


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    numeric: bool = True  # else its cells are words, and stand to the left

    def markdown(self) -> str:
        header, *rows = ([text.markdown(cell) for cell in row] for row in [self.header, *self.rows])
        rule = ["---"] + ["---:" if self.numeric else "---"] * (len(header) - 1)
        table = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
        note = f"\n{text.markdown(self.note)}\n" if self.note else ""
        return f"### {text.markdown(self.title)}\n\n{table}{note}"

    def latex(self) -> str:
        # The braces keep a leading * or [ from being read as part of the \\ before it.
        header, *rows = (
            "{}" + " & ".join(map(text.latex, row)) + r" \\" for row in [self.header, *self.rows]
        )
        columns = "l" + ("r" if self.numeric else "l") * (len(self.header) - 1)
        begin = rf"\begin{{tabular}}{{{columns}}}"
        lines = [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join([f"% {' '.join(self.title.split())}", *lines]) + "\n"


def savings(verdicts: list[Verdict], metric: str) -> Table:
    compared = [each for each in _with_intervals(verdicts) if each.savings]
    costs = list(dict.fromkeys(cost for each in compared for cost in each.savings))
    header = ["Strategy", "Against", f"Target {METRICS[metric]}"]
    header += [f"{cost.capitalize()} saved" for cost in costs] + ["Seeds that reach it"]
    rows = [
        [
            each.label,
            each.baseline,
            points(each.savings["boxes"].target_ap),
            *(share(each.savings.get(cost)) for cost in costs),
            f"{each.reached} of {each.paired_seeds}",
        ]
        for each in compared
    ]
    note = f"The target is the baseline's final {METRICS[metric]}, in points. "
    note += _intervals(compared)
    if any("read at" in cell for row in rows for cell in row[3:]):
        note += (
            " A share is read lower where a curve ends under the target, or the baseline is flat."
        )
    return Table("Labelling saved", header, rows, note)


def differences(verdicts: list[Verdict], metric: str, comparisons: int) -> Table:
    compared, costs = _with_intervals(verdicts), _costs(verdicts)
    header = ["Strategy", "Against", *(f"Area by {cost}" for cost in costs)]
    header += ["Final AP50", "Final AP", "Compute (s)"]
    rows = [
        [
            each.label,
            each.baseline,
            *(difference(_against(each.area.get(cost))) for cost in costs),
            difference(_against(each.final_ap50)),
            difference(_against(each.final_ap)),
            difference(_against(each.compute_seconds), scale=1, digits=0),
        ]
        for each in compared
    ]
    note = (
        f"In points. An area is the mean {METRICS[metric]} along a curve. {_intervals(compared)} "
    )
    note += f"Those of the areas are widened to hold for all {comparisons} at once."
    return Table("Differences from the baseline", header, rows, note)


def baselines(arms: list[Arm], verdicts: list[Verdict], ceilings: list[Arm], metric: str) -> Table:
    name, rows = METRICS[metric], []
    for arm, verdict in zip(arms, verdicts, strict=True):
        if arm.is_baseline and (rise := verdict.final_rise) and rise.low is not None:
            whole = ", ".join(points(each.final(metric)) for each in ceilings if each.bounds(arm))
            levels = [points(arm.final(metric)), whole or "not run"]
            rows.append(
                [arm.label, *levels, difference(rise), "yes" if rise.sign > 0 else "not clearly"]
            )
    header = [
        "Baseline",
        f"Final {name}",
        "With all labels",
        "Rise in the last third",
        "Still rising",
    ]
    note = "In points. Where the baseline has stopped rising, more labels buy little, "
    note += "and a saving says little."
    return Table("The baseline at its end", header, rows, note)


def classes(verdicts: list[Verdict], metric: str) -> list[Table]:
    """One for each strategy."""
    name, tables = METRICS[metric], []
    header = ["Class", "Test boxes", "Baseline's boxes", "Boxes bought"]
    header += [f"Baseline's {name}", name, "Difference"]
    for each in _with_intervals(verdicts):
        rows = [
            [
                label,
                *(f"{boxes:,.0f}" for boxes in (of.test_boxes, of.baseline_bought, of.bought)),
                *map(points, (of.baseline_ap, of.ap)),
                difference(of.difference),
            ]
            for label, of in each.classes.items()
        ]
        title = f"By class: {each.label} against {each.baseline}"
        note = f"The final models, in points. {_intervals([each])}"
        tables.append(Table(title, header, rows, note))
    return tables


def results(verdicts: list[Verdict], metric: str) -> Table:
    header = ["Strategy", "Seeds", "Final AP50", "Final AP", "Images", "Boxes"]
    header += [f"Area by {cost}" for cost in _costs(verdicts)] + ["Compute (s)"]
    rows = [
        [
            verdict.label,
            str(len(verdict.seeds)),
            _level(verdict.final_ap50, 100, 1),
            _level(verdict.final_ap, 100, 1),
            _level(verdict.final_images),
            _level(verdict.final_boxes),
            *(_level(verdict.area.get(cost), 100, 1) for cost in _costs(verdicts)),
            _level(verdict.compute_seconds),
        ]
        for verdict in verdicts
    ]
    name = METRICS[metric]
    note = f"Mean ± standard deviation over seeds. AP is in points, and areas are of {name}."
    return Table("Over the seeds", header, rows, note)


def models(arms: list[Arm]) -> Table:
    """The final models, as the supplement of Choi et al. tabulates its sweeps."""
    rows = [
        [
            arm.label,
            _spread([100 * final.overall.ap50 for final in arm.finals]),
            _spread([100 * final.overall.ap75 for final in arm.finals]),
            f"{arm.runs[0].parameters / 1e6:.2f}" if arm.runs[0].parameters else MISSING,
            _spread([1000 * run.forward_seconds for run in arm.runs]),
            _spread([1000 * _scoring_seconds(run) for run in arm.runs if len(run.cycles) > 1]),
        ]
        for arm in arms
    ]
    header = ["Model", "AP50", "AP75", "Parameters (M)", "Forward (ms)", "Scoring (ms)"]
    note = "Times are for one image, from its file or its stored features. Forward is one pass "
    note += "of one model, to its detections. Scoring is all that the strategy does."
    return Table("Final models", header, rows, note)


def _scoring_seconds(run: Run) -> float:
    """For each pool image, with all of the strategy's samples or members."""
    scored = sum(run.pool_images - cycle.images for cycle in run.cycles[:-1])
    return sum(cycle.seconds.score for cycle in run.cycles[1:]) / scored


def by_budget(arms: list[Arm], metric: str) -> list[Table]:
    """AP after each batch, in one table for each unit of budget."""
    units: dict[str, dict[str, dict[float, list[float]]]] = defaultdict(dict)
    for arm in arms:
        acquire, cells = arm.runs[0].settings["acquire"], defaultdict(list)
        unit = acquire.get("unit", "images")
        for run in arm.runs:
            budgets, ap = curve(run, "images", metric)
            if unit != "images":  # each run spends a little more or less than its budget
                budgets = acquire["first"] + acquire["batch"] * np.arange(len(ap))
            for budget, each in zip(budgets.tolist(), ap.tolist(), strict=True):
                cells[budget].append(100 * each)
        units[unit][arm.label] = cells
    tables = []
    for unit, found in units.items():
        columns = sorted({budget for each in found.values() for budget in each})
        rows = [[label, *(_spread(of[n]) for n in columns)] for label, of in found.items()]
        header = ["Strategy", *(f"{budget:,.10g}" for budget in columns)]
        tables.append(Table(f"{METRICS[metric]} in points, by the budget in {unit}", header, rows))
    return tables


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"


def _with_intervals(verdicts: list[Verdict]) -> list[Verdict]:
    return [
        each for each in verdicts if each.baseline != each.label and each.paired_seeds >= MIN_SEEDS
    ]


def _intervals(verdicts: list[Verdict]) -> str:
    both = all(each.covers_test_images for each in verdicts)
    return (
        f"Brackets hold 95% intervals over the seeds {'and the test images' if both else 'only'}."
    )


def _against(measure: Measure | None) -> Difference | None:
    return measure.against_random if measure else None


def _costs(verdicts: list[Verdict]) -> list[str]:
    priced = any("money" in each.area for each in verdicts)
    return ["images", "boxes", "money"] if priced else ["images", "boxes"]


def numbers(verdicts: list[Verdict]) -> pd.DataFrame:
    """The verdicts unrounded, one measure a row, with AP and shares as fractions of 1."""
    rows: list[tuple[str | float | None, ...]] = []
    for v in verdicts:
        names = ("final_ap50", "final_ap", "final_images", "final_boxes", "compute_seconds")
        measures = {name: getattr(v, name) for name in names}
        measures |= {f"area_by_{cost}": measure for cost, measure in v.area.items()}
        for name, m in measures.items():
            against = astuple(m.against_random) if m.against_random else (None,) * 3
            rows.append((v.label, name, m.mean, m.deviation, *against))
        for cost, saved in v.savings.items():
            rows.append((v.label, f"{cost}_saved", None, None, saved.mean, saved.low, saved.high))
        for name, change in v.classes.items():
            rows.append((v.label, f"class: {name}", change.ap, None, *astuple(change.difference)))
    columns = ["mean", "deviation", "difference", "low", "high"]
    table = pd.DataFrame(rows, columns=["strategy", "measure", *columns])
    return table.astype(dict.fromkeys(columns, float))


def _level(measure: Measure | None, scale: float = 1, digits: int = 0) -> str:
    if measure is None:
        return MISSING
    given = [value for value in (measure.mean, measure.deviation) if value is not None]
    return " ± ".join(f"{scale * value:,.{digits}f}" for value in given)
