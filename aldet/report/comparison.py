"""Writing a comparison: its record, its tables and its page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from aldet.records.files import RECORD_MARK, save, set_aside, updating
from aldet.report import results_table, setup
from aldet.report.arms import METRICS, Arm, baseline_name
from aldet.report.drawing import Drawn, draw_all
from aldet.report.figures.chart import DPI
from aldet.report.results_table import Table
from aldet.report.sections import Results
from aldet.report.text import write_csv
from aldet.report.verdicts import Verdict, comparisons, judge
from aldet.report.wording import findings


@dataclass(frozen=True)
class Comparison:
    """metrics/comparison.json"""

    data: str
    experiments: list[str]
    metric: str  # of the verdicts, savings, areas, classes and ceilings
    comparisons: int  # that the areas' intervals allow for
    ceilings: dict[str, float]  # AP from all labels
    strategies: list[Verdict]


def write_comparison(results: Results, experiments: list[str], root: Path) -> list[Verdict]:
    arms, metric = results.arms, results.metric
    verdicts = judge(arms, metric)
    comparison = Comparison(
        data=", ".join(dict.fromkeys(arm.runs[0].data for arm in arms)),
        experiments=experiments,
        metric=metric,
        comparisons=comparisons(arms),
        ceilings={ceiling.label: ceiling.final(metric) for ceiling in results.ceilings},
        strategies=verdicts,
    )
    tables = _tables(results, comparison)
    with updating(root / "plots" / "comparison") as folder:
        write_csv(results_table.numbers(verdicts), folder / "results.csv")
        every = [table for part in tables.values() for table in part]
        (folder / "results.md").write_text("\n".join(t.markdown() for t in every), "utf-8")
        (folder / "results.tex").write_text("\n".join(t.latex() for t in every), "utf-8")
        page = _page(comparison, results, tables, draw_all(results, folder, pdf=True), folder)
        (folder / "index.html").write_text(page, "utf-8")
    set_aside(root / "metrics" / "comparison.json", RECORD_MARK)
    save(root / "metrics" / "comparison.json", comparison)
    return verdicts


def _tables(results: Results, comparison: Comparison) -> dict[str, list[Table]]:
    """Those that have rows, by their place on the page."""
    arms, metric, verdicts = results.arms, results.metric, comparison.strategies
    runs = [run for arm in arms for run in arm.runs]
    tables = {
        "verdict": [
            results_table.savings(verdicts, metric),
            results_table.differences(verdicts, metric, comparison.comparisons),
            results_table.baselines(arms, verdicts, results.ceilings, metric),
        ],
        "classes": results_table.classes(verdicts, metric),
        "levels": [
            results_table.results(verdicts, metric),
            *results_table.by_budget(arms, metric),
            results_table.models([*arms, *results.ceilings]),
        ],
        "setup": [setup.summary(runs), setup.settings(runs)],
    }
    return {place: [table for table in part if table.rows] for place, part in tables.items()}


def _page(
    comparison: Comparison,
    results: Results,
    tables: dict[str, list[Table]],
    figures: list[Drawn],
    folder: Path,
) -> str:
    sections: dict[str, list[tuple[Drawn, str, int]]] = {}
    for figure in figures:
        embedded = _embed(folder / f"{figure.stem}.png", photo=figure.section == "Pictures")
        sections.setdefault(figure.section, []).append((figure, *embedded))
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    arms = results.arms
    judged = list(zip(arms, comparison.strategies, strict=True))
    return pages.get_template("page.html").render(
        comparison=comparison,
        baseline=baseline_name(arms),
        metric=METRICS[results.metric],
        cards=[(a, v, findings(a, v, results.ceilings, results.metric)) for a, v in judged],
        ranges={arm.against: verdict.ranges for arm, verdict in judged},
        changed=[arm.label for arm in arms if _trains_otherwise(arm, arm.baseline(arms))],
        tables=tables,
        sections=sections,
    )


def _trains_otherwise(arm: Arm, baseline: Arm | None) -> bool:
    """An ensemble's members are each the baseline's model."""
    if not baseline:
        return False
    ours, theirs = (each.runs[0].design | {"members": None} for each in (arm, baseline))
    return ours != theirs


def _embed(png: Path, photo: bool) -> tuple[str, int]:
    """A data URL, and the width in CSS pixels at which its text is of the intended size."""
    data = png.read_bytes()
    with Image.open(io.BytesIO(data)) as image:
        if photo:
            image.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=85)
            data = jpeg.getvalue()
        width = round(image.width * 96 / DPI)
    return (
        f"data:image/{'jpeg' if photo else 'png'};base64,{base64.b64encode(data).decode()}",
        width,
    )
