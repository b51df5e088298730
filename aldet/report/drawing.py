"""Drawing a report's figures into a folder."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aldet.report.figures.chart import style
from aldet.report.fonts import make_legible
from aldet.report.sections import Drawing, Results, sections
from aldet.runtime.forking import forking
from aldet.runtime.progress import track


@dataclass(frozen=True)
class Drawn:
    section: str
    stem: str  # of its files
    title: str
    caption: str


def draw_all(results: Results, folder: Path, pdf: bool) -> list[Drawn]:
    jobs = [(section, each) for section, drawings in sections(results).items() for each in drawings]
    draw, cores = partial(_draw, folder, pdf), min(os.process_cpu_count() or 1, 4)
    with forking(), ProcessPoolExecutor(cores) as processes:
        drawn = processes.map(draw, jobs) if len(results.arms) > 1 else map(draw, jobs)
        return [each for each in track(drawn, "drawing", len(jobs), "figure") if each]


def _draw(folder: Path, pdf: bool, job: tuple[str, Drawing]) -> Drawn | None:
    section, drawing = job
    with style():
        if chart := drawing():
            title = chart.figure.get_suptitle()
            stand_ins = make_legible(chart.figure)
            chart.save(folder, pdf)
            key = "".join(f" {number} stands for {word}." for word, number in stand_ins.items())
            return Drawn(section, chart.stem, title, chart.caption + key)
    return None
