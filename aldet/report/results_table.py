"""The results table, as cells and in three formats."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from aldet.records.results import Run
from aldet.report import text
from aldet.report.arms import Arm
from aldet.report.verdicts import Measure, Verdict

MISSING = "n/a"


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        header, *rows = ([text.markdown(cell) for cell in row] for row in [self.header, *self.rows])
        rule = ["---"] + ["---:"] * (len(header) - 1)
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])

    def latex(self) -> str:
        # The braces keep a leading * or [ from being read as part of the \\ before it.
        header, *rows = (
            "{}" + " & ".join(map(text.latex, row)) + r" \\" for row in [self.header, *self.rows]
        )
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        lines = [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"


def results(verdicts: list[Verdict]) -> Table:
    """AP is in points, which are hundredths."""
    header = ["Strategy", "Seeds", "Final AP50", "Final AP", "Boxes"]
    header += [f"Area by {cost}" for cost in _costs(verdicts)] + ["Compute (s)"]
    rows = [
        [
            verdict.label,
            str(len(verdict.seeds)),
            _level(verdict.final_ap50, 100, 1),
            _level(verdict.final_ap, 100, 1),
            _level(verdict.final_boxes),
            *(_level(verdict.area.get(cost), 100, 1) for cost in _costs(verdicts)),
            _level(verdict.compute_seconds),
        ]
        for verdict in verdicts
    ]
    return Table(header, rows)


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
    return Table(["Model", "AP50", "AP75", "Parameters (M)", "Forward (ms)", "Scoring (ms)"], rows)


def _scoring_seconds(run: Run) -> float:
    """For each pool image, with all of the strategy's samples or members."""
    scored = sum(run.pool_images - cycle.images for cycle in run.cycles[:-1])
    return sum(cycle.seconds.score for cycle in run.cycles[1:]) / scored


def by_images(arms: list[Arm]) -> Table:
    """AP50 at each number of labelled images."""
    cells: dict[tuple[str, int], list[float]] = defaultdict(list)
    for arm in arms:
        for cycle in (cycle for run in arm.runs for cycle in run.cycles):
            cells[arm.label, cycle.images].append(100 * cycle.evaluation.overall.ap50)
    counts = sorted({images for _, images in cells})
    rows = [[arm.label, *(_spread(cells[arm.label, n]) for n in counts)] for arm in arms]
    return Table(["AP50 by images", *(f"{n:,}" for n in counts)], rows)


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"


def differences(verdicts: list[Verdict]) -> Table:
    """Each strategy's difference from random, with its interval."""
    header = ["Strategy", *(f"Area by {cost}" for cost in _costs(verdicts))]
    header += [f"{cost.capitalize()} to reach random's AP50" for cost in _costs(verdicts)]
    header += ["Compute (s)"]
    rows = [
        [
            verdict.label,
            *(_difference(verdict.area.get(cost), 100, 1) for cost in _costs(verdicts)),
            *(
                _difference(verdict.needed.get(cost)) if verdict.needed else _unreached(verdict)
                for cost in _costs(verdicts)
            ),
            _difference(verdict.compute_seconds),
        ]
        for verdict in verdicts
        if verdict.final_ap50.against_random
    ]
    return Table(header, rows)


def details(verdict: Verdict) -> str:
    """The numbers behind a verdict, as sentences."""
    seconds = verdict.compute_seconds
    if not seconds.against_random:
        first = f", first reached with {_needed(verdict)}" if verdict.needed else ""
        return f"Final AP50 {100 * verdict.final_ap50.mean:.1f} points{first}."
    areas = [f"{_difference(m, 100, 1)} by {cost}" for cost, m in verdict.area.items()]
    if verdict.needed:
        reach = f"It reached random's final AP50 with {_needed(verdict)}."
    else:
        reach = f"Random's final AP50 was {_unreached(verdict)}."
    compute = f"Compute: {seconds.mean:,.0f} s, {seconds.against_random.mean:+,.0f} s on random."
    area = f"Points of AP50 against random: {' and '.join(areas)}. " if areas else ""
    return f"{area}{reach} {compute}"


def _costs(verdicts: list[Verdict]) -> list[str]:
    priced = any("money" in each.area for each in verdicts)
    return ["images", "boxes", "money"] if priced else ["images", "boxes"]


def _needed(verdict: Verdict) -> str:
    return " and ".join(f"{verdict.needed[cost].mean:,.0f} {cost}" for cost in ("images", "boxes"))


def numbers(verdicts: list[Verdict]) -> pd.DataFrame:
    """Both tables unrounded, one measure a row."""
    rows = []
    for v in verdicts:
        names = ("final_ap50", "final_ap", "final_boxes", "compute_seconds")
        measures = {name: getattr(v, name) for name in names}
        measures |= {f"area_by_{cost}": measure for cost, measure in v.area.items()}
        measures |= {f"{cost}_to_reach_random": measure for cost, measure in v.needed.items()}
        for name, m in measures.items():
            d = m.against_random
            against = (d.mean, d.low, d.high) if d else (None,) * 3
            rows.append((v.label, name, m.mean, m.deviation, *against))
    columns = ["mean", "deviation", "difference", "low", "high"]
    table = pd.DataFrame(rows, columns=["strategy", "measure", *columns])
    return table.astype(dict.fromkeys(columns, float))


def _level(measure: Measure | None, scale: float = 1, digits: int = 0) -> str:
    if measure is None:
        return MISSING
    given = [value for value in (measure.mean, measure.deviation) if value is not None]
    return " ± ".join(f"{scale * value:,.{digits}f}" for value in given)


def _difference(measure: Measure | None, scale: float = 1, digits: int = 0) -> str:
    if measure is None or (d := measure.against_random) is None:
        return MISSING
    given = [value for value in (d.mean, d.low, d.high) if value is not None]
    mean, *ends = (f"{scale * value:+z,.{digits}f}" for value in given)
    return f"{mean} ({' to '.join(ends)})" if ends else mean


def _unreached(verdict: Verdict) -> str:
    return (
        f"not reached in {verdict.paired_seeds - verdict.reached} of {verdict.paired_seeds} seeds"
    )
