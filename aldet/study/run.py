"""A whole study in one process, without DVC. The results are those of `dvc repro`."""

from collections.abc import Callable

from aldet.records.results import Run
from aldet.study.annotate import annotate
from aldet.study.check import check
from aldet.study.conclude import conclude
from aldet.study.evaluate import evaluate
from aldet.study.first_batch import first_batch
from aldet.study.folder import Study
from aldet.study.generate import generate
from aldet.study.prepare import prepare
from aldet.study.pretrained import pretrained
from aldet.study.report import report
from aldet.study.score import score
from aldet.study.select import select
from aldet.study.train import train


def run_study(study: Study) -> Run:
    with study.locked():
        for step in (check, generate, prepare, pretrained, first_batch):
            step(study)
        for cycle in range(len(study.settings.cycles) + 1):
            run_cycle(study, cycle)
        conclude(study)
        return report(study)


def run_cycle(study: Study, cycle: int) -> None:
    for step in cycle_steps(cycle):
        step(study, cycle)


def cycle_steps(cycle: int) -> list[Callable[[Study, int], None]]:
    """The first batch is chosen before any cycle."""
    return [score, select, annotate, train, evaluate] if cycle else [annotate, train, evaluate]
