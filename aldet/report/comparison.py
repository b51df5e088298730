"""Writing a comparison: its record, its tables and its page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from aldet.records.files import RECORD_MARK, save, set_aside, updating
from aldet.report import results_table
from aldet.report.drawing import Drawn, draw_all
from aldet.report.figures.chart import DPI
from aldet.report.sections import Results
from aldet.report.text import write_csv
from aldet.report.verdicts import Verdict, comparisons, judge


@dataclass(frozen=True)
class Comparison:
    """metrics/comparison.json"""

    data: str
    experiments: list[str]
    comparisons: int  # that the intervals allow for
    ceilings: dict[str, float]  # AP50 from all labels
    strategies: list[Verdict]


def write_comparison(results: Results, experiments: list[str], root: Path) -> list[Verdict]:
    arms = results.arms
    comparison = Comparison(
        data=", ".join(dict.fromkeys(arm.runs[0].data for arm in arms)),
        experiments=experiments,
        comparisons=comparisons(arms),
        ceilings={ceiling.label: ceiling.final_ap50 for ceiling in results.ceilings},
        strategies=judge(arms),
    )
    tables = [
        results_table.differences(comparison.strategies),
        results_table.results(comparison.strategies),
        results_table.models([*arms, *results.ceilings]),
        results_table.by_images(arms),
    ]
    with updating(root / "plots" / "comparison") as folder:
        write_csv(results_table.numbers(comparison.strategies), folder / "results.csv")
        filled = [table for table in tables if table.rows]
        (folder / "results.md").write_text("\n".join(t.markdown() for t in filled), "utf-8")
        (folder / "results.tex").write_text("\n".join(t.latex() for t in filled), "utf-8")
        page = _page(comparison, results, tables, draw_all(results, folder, pdf=True), folder)
        (folder / "index.html").write_text(page, "utf-8")
    set_aside(root / "metrics" / "comparison.json", RECORD_MARK)
    save(root / "metrics" / "comparison.json", comparison)
    return comparison.strategies


def _page(
    comparison: Comparison,
    results: Results,
    tables: list[results_table.Table],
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
    return pages.get_template("page.html").render(
        comparison=comparison,
        cards=zip(results.arms, comparison.strategies, strict=True),
        ranges={
            a.variant: v.ranges for a, v in zip(results.arms, comparison.strategies, strict=True)
        },
        changed=[arm.label for arm in results.arms if arm.runs[0].design.keys() - {"members"}],
        details=results_table.details,
        run=results.arms[0].runs[0],
        tables=tables,
        sections=sections,
    )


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
