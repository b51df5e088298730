"""Drawing a report's figures into a folder."""

from dataclasses import dataclass
from pathlib import Path

from aldet.records.progress import track
from aldet.report.figures.chart import style
from aldet.report.sections import Drawing, Results, sections


@dataclass(frozen=True)
class Drawn:
    section: str
    stem: str  # of its files
    title: str
    caption: str


def draw_all(results: Results, folder: Path, pdf: bool) -> list[Drawn]:
    jobs = [(section, each) for section, drawings in sections(results).items() for each in drawings]
    drawn = (_draw(section, drawing, folder, pdf) for section, drawing in jobs)
    return [each for each in track(drawn, "drawing", len(jobs), "figure") if each]


def _draw(section: str, drawing: Drawing, folder: Path, pdf: bool) -> Drawn | None:
    with style():
        if chart := drawing():
            chart.save(folder, pdf)
            return Drawn(section, chart.stem, chart.figure.get_suptitle(), chart.caption)
    return None
