"""`aldet grid`: strategies x seeds as named DVC experiments."""

import shlex
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Event, Lock
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from tqdm import tqdm

from aldet.commands.experiments import experiment_commits, read_experiments
from aldet.commands.jobs import CEILING, Job, plan
from aldet.commands.slots import slots, visible_gpus
from aldet.commands.work_clone import WorkClone, alone, work_clone
from aldet.records.errors import AldetError, first_few
from aldet.report.arms import BASELINE
from aldet.report.fairness import check_sweep
from aldet.study.check import check_paths, check_strategy
from aldet.study.folder import Study
from aldet.study.settings import parse_settings


def run_grid(
    root: Path, names: list[str], seeds: str, sweeps: list[str], at_once: int | None, part: str
) -> None:
    settings = Study.open(root).settings
    sweep = dict(map(_parse_sweep, sweeps))
    check_sweep(list(sweep), settings.model_dump())
    jobs = _part_of(plan(settings, names, _parse_seeds(seeds), sweep), part)
    for job in jobs:
        study = Study(root, parse_settings(job.settings))
        check_strategy(study)
        check_paths(study)

    processes = max(job.settings["train"]["processes"] for job in jobs)
    environments = slots(visible_gpus(), processes, at_once)[: len(jobs)]
    with alone(root, "grid"), ExitStack() as stack:
        clones = [
            stack.enter_context(work_clone(root, "grid", slot, environment))
            for slot, environment in enumerate(environments)
        ]
        print("Checking the data and earlier runs", flush=True)
        first_of_variant = {job.variant: job for job in reversed(jobs)}
        now = {name: clones[0].fingerprint(job.settings) for name, job in first_of_variant.items()}
        earlier, done, waiting = read_experiments(root), [], []
        for job in jobs:
            if same := [e.name for e in earlier if job.is_done_by(e.run, now[job.variant])]:
                done.append(same[-1])
            else:
                waiting.append(job)
        print(f"{len(jobs)} runs: {len(done)} finished earlier, {len(waiting)} to do", flush=True)
        finished, failed = _work(clones, waiting)

    if done := done + finished:
        options = "".join(f" --sweep {shlex.quote(key)}" for key in sweep)
        print(f"\nThe full comparison:  aldet compare --current{options}")
        print(f"A quick look:         dvc plots diff {' '.join(done)}")
    baseline = replace(jobs[0], strategy=BASELINE)
    if all(job.strategy not in (BASELINE, CEILING) for job in jobs) and not any(
        baseline.is_done_by(each.run, now[baseline.variant]) for each in earlier
    ):
        print(f"A verdict needs the baseline: run the same grid with {BASELINE} added.")
    if failed:
        raise AldetError(
            f"{len(failed)} of {len(jobs)} runs failed:{first_few(failed, 20)}\n"
            "The others are kept. The same command tries the failed ones again."
        )


def _work(clones: list[WorkClone], jobs: list[Job]) -> tuple[list[str], list[str]]:
    """The names of the experiments that finished, and of those that failed."""
    names = [_free_name(clones[0].root, job.name) for job in jobs]
    waiting, failed, began = deque(enumerate(jobs)), set[str](), time.monotonic()
    first_models, stopping = {job.start: Lock() for job in jobs}, Event()

    def attempt(clone: WorkClone, job: Job, name: str) -> None:
        try:
            if len(clones) > 1:  # pairs must share their first model, so one trains it for all
                with first_models[job.start]:
                    if not stopping.is_set():
                        clone.train_first(job.name, job.settings, bar.set_description_str)
            if not stopping.is_set():
                clone.run(name, job.settings, bar.set_description_str)
        except AldetError as error:
            failed.add(name)
            bar.write(f"  {name} failed: {error}")

    def work(clone: WorkClone) -> None:
        while not stopping.is_set():
            try:
                number, job = waiting.popleft()
            except IndexError:
                return
            bar.write(f"[{number + 1}/{len(jobs)}] {names[number]}")
            attempt(clone, job, names[number])
            bar.update()
            done, spent = next(ended), time.monotonic() - began
            left = f"about {tqdm.format_interval(spent / done * (len(jobs) - done))} left"
            bar.set_postfix_str(left)
            if done < len(jobs):
                bar.write(f"  {tqdm.format_interval(spent)} so far, {left}")

    layout, ended = "{desc} {bar} {n}/{total} runs{postfix}", count(1)
    with (
        tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar,
        ThreadPoolExecutor(len(clones)) as threads,
    ):
        try:
            list(threads.map(work, clones))
        finally:  # Ctrl-C also reaches the running stages; nothing new may start after them
            stopping.set()
            for clone in clones:
                clone.stop()
    return [name for name in names if name not in failed], [n for n in names if n in failed]


def _free_name(root: Path, name: str) -> str:
    """An experiment under other settings may have the name already, and is never replaced."""
    taken = {name for name, _ in experiment_commits(root)}
    return next(n for i in count(1) if (n := f"{name}-{i}" if i > 1 else name) not in taken)


def _part_of(jobs: list[Job], part: str) -> list[Job]:
    """Whole seeds, so that paired runs share their first model and their machine."""
    number, _, parts = part.partition("/")
    seeds = list(dict.fromkeys(job.settings["seed"] for job in jobs))
    if not (number.isdecimal() and parts.isdecimal() and 1 <= int(number) <= int(parts)):
        raise AldetError(f"--part is {part!r}. Give 1/2 on one machine, and 2/2 on the other.")
    if int(parts) > len(seeds):
        raise AldetError(f"Each part takes whole seeds. Give {parts} seeds, or fewer parts.")
    return [job for job in jobs if job.settings["seed"] in seeds[int(number) - 1 :: int(parts)]]


def _parse_seeds(text: str) -> list[int]:
    try:
        return list(dict.fromkeys(int(seed) for seed in text.strip(", ").split(",")))
    except ValueError:
        raise AldetError(f"--seeds is {text!r}. Give whole numbers, as in --seeds 0,1,2.") from None


def _parse_sweep(text: str) -> tuple[str, list[Any]]:
    key, _, listed = text.partition("=")
    try:
        values = YAML(typ="safe").load(f"[{listed}]")
    except YAMLError:
        values = []
    if not values:
        raise AldetError(f"--sweep is {text!r}. Give values, as in --sweep train.lr=0.003,0.01.")
    return key.strip(), values
