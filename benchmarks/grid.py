"""A grid in one process. Its runs are those of `aldet grid`, less DVC and each run's pictures."""

from collections.abc import Iterator
from dataclasses import replace

from aldet.commands.jobs import Job
from aldet.records.results import Run
from aldet.study.check import check
from aldet.study.collect import collect
from aldet.study.first_batch import first_batch
from aldet.study.folder import Study
from aldet.study.generate import generate
from aldet.study.prepare import prepare
from aldet.study.pretrained import pretrained
from aldet.study.run import run_cycle
from aldet.study.settings import parse_settings


def run_jobs(study: Study, jobs: list[Job]) -> Iterator[tuple[Job, Run]]:
    """Jobs may differ in strategy and seed. Those of a seed share their first model."""
    with study.locked():
        for step in (generate, prepare, pretrained):
            step(study)
        trained = None
        for job in jobs:
            study = replace(study, settings=parse_settings(job.settings))
            check(study)
            first_batch(study)
            first = study.settings.seed, study.model_settings(), study.offer_file(0).read_bytes()
            for cycle in range(first == trained, len(study.settings.cycles) + 1):
                run_cycle(study, cycle)
            trained = first
            yield job, collect(study)
