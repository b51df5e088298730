"""`aldet grid`: strategies x seeds as named DVC experiments."""

import ast
import shlex
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from aldet.commands.current import portable
from aldet.commands.experiments import experiment_commits, read_experiments
from aldet.commands.init import SOURCE
from aldet.commands.jobs import CEILING, Job, plan
from aldet.commands.slots import slots, visible_gpus
from aldet.commands.work_clone import WorkClone, alone, work_clone
from aldet.commands.worker import Worker
from aldet.records.errors import AldetError, first_few
from aldet.records.files import load, save
from aldet.records.results import Run
from aldet.report.arms import BASELINE
from aldet.report.fairness import check_sweep
from aldet.runtime.digests import syntax_digest
from aldet.runtime.progress import tqdm
from aldet.study.check import check_paths, check_strategy
from aldet.study.folder import Study
from aldet.study.settings import parse_settings


def run_grid(
    root: Path,
    names: list[str],
    seeds: str,
    sweeps: list[str],
    at_once: int | None,
    part: str,
    records: Path | None = None,
) -> None:
    settings = Study.open(root).settings
    _check_pipeline(root)
    sweep = dict(map(_parse_sweep, sweeps))
    check_sweep(list(sweep), settings.model_dump())
    jobs = _part_of(plan(settings, names, _parse_seeds(seeds), sweep), part)
    for job in jobs:
        study = Study(root, parse_settings(job.settings))
        check_strategy(study)
        check_paths(study)

    processes = max(job.settings["train"]["processes"] for job in jobs)
    with alone(root, "grid"), work_clone(root, "grid") as clone, ThreadPoolExecutor(1) as aside:
        recorded = _read_records(records) if records else {}
        print("Checking the data and earlier runs", flush=True)
        gpus = aside.submit(visible_gpus)  # it takes seconds
        first_of_variant = {job.variant: job for job in reversed(jobs)}
        now = {name: clone.fingerprint(job.settings) for name, job in first_of_variant.items()}
        earlier, done, waiting = read_experiments(root), [], []
        for job in jobs:
            same = [each for each in earlier if job.is_done_by(each.run, now[job.variant])]
            done += [each.name for each in same[-1:]]
            if any(job.is_done_by(run, now[job.variant]) for run in recorded.values()):
                continue
            if not same:
                waiting.append(job)
            elif records:
                _write_record(records, same[-1].name, same[-1].run)
        skipped = len(jobs) - len(waiting)
        print(f"{len(jobs)} runs: {skipped} finished earlier, {len(waiting)} to do", flush=True)

        taken = {name for name, _ in experiment_commits(root)} | set(recorded)
        named: dict[str, Job] = {}
        for job in waiting:
            named[_free_name(job.name, taken | set(named))] = job
        environments = slots(gpus.result(), processes, at_once)
        workers = [clone.worker(*each) for each in enumerate(environments)]
        failed = _work(clone, workers, named, records)

    if len(failed) < len(jobs):
        options = f"--records {shlex.quote(str(records))}" if records else "--current"
        options += "".join(f" --sweep {shlex.quote(key)}" for key in sweep)
        print(f"\nThe full comparison:  aldet compare {options}")
    if done := done + [name for name in named if name not in failed]:
        print(f"A quick look:         dvc plots diff {' '.join(done)}")
    baseline = replace(jobs[0], strategy=BASELINE)
    runs = [*(each.run for each in earlier), *recorded.values()]
    if all(job.strategy not in (BASELINE, CEILING) for job in jobs) and not any(
        baseline.is_done_by(run, now[baseline.variant]) for run in runs
    ):
        print(f"A verdict needs the baseline: run the same grid with {BASELINE} added.")
    if failed:
        raise AldetError(
            f"{len(failed)} of {len(jobs)} runs failed:{first_few(failed, 20)}\n"
            "The others are kept. The same command tries the failed ones again."
        )


def _work(
    clone: WorkClone, workers: list[Worker], jobs: dict[str, Job], records: Path | None
) -> list[str]:
    """The names of the runs that failed. DVC saves a run while its worker is at the next."""
    waiting, failed, began = deque(enumerate(jobs, 1)), set[str](), time.monotonic()
    saving, stopping = list[Future[None]](), Event()

    def fail(name: str, error: Exception) -> None:
        failed.add(name)
        if not stopping.is_set():
            bar.write(f"  {name} failed: {error}")

    def keep(name: str, folder: Path) -> None:
        try:
            run = clone.save(name, jobs[name].settings, folder)
            if records:
                _write_record(records, name, run)
        except (AldetError, OSError) as error:
            fail(name, error)

    def work(worker: Worker) -> None:
        while not stopping.is_set():
            try:
                number, name = waiting.popleft()
            except IndexError:
                return
            bar.write(f"[{number}/{len(jobs)}] {name}")
            try:
                folder = clone.run(worker, name, jobs[name].settings, bar.set_description_str)
                saving.append(saver.submit(keep, name, folder))
            except (AldetError, OSError) as error:
                fail(name, error)
            bar.update()
            done, spent = next(ended), time.monotonic() - began
            left = f"about {tqdm.format_interval(spent / done * (len(jobs) - done))} left"
            bar.set_postfix_str(left)
            if done < len(jobs) and not stopping.is_set():
                bar.write(f"  {tqdm.format_interval(spent)} so far, {left}")

    layout, ended = "{desc} {bar} {n}/{total} runs{postfix}", count(1)
    with (
        tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar,
        ThreadPoolExecutor(1) as saver,
        ThreadPoolExecutor(len(workers)) as threads,
    ):
        try:
            list(threads.map(work, workers))
            for each in saving:
                each.result()
        finally:  # after Ctrl-C, nothing new may start
            stopping.set()
            saver.shutdown(wait=False, cancel_futures=True)
            clone.stop()
    return [name for name in jobs if name in failed]


def _check_pipeline(root: Path) -> None:
    """The grid runs aldet's steps. DVC would record their outputs as those of an edited stage."""

    def stages(study: Path) -> dict[str, object]:
        listed = yaml.safe_load((study / "dvc.yaml").read_bytes())["stages"]
        commands = {name: stage.get("do", stage).get("cmd") for name, stage in listed.items()}
        return {"dvc.yaml": commands} | {
            f"stages/{file.name}": syntax_digest(ast.parse(file.read_bytes()))
            for file in study.glob("stages/[!.]*.py")
        }

    try:
        theirs = stages(root)
    except (yaml.YAMLError, SyntaxError) as error:
        raise AldetError(f"dvc.yaml or stages/ cannot be read: {error}") from None
    if edited := [name for name, ours in stages(SOURCE).items() if theirs.get(name) != ours]:
        raise AldetError(
            f"A grid runs aldet's own stages, but this study has changed them:{first_few(edited)}\n"
            "`aldet upgrade` restores them. To keep your changes, use `dvc exp run` for each run."
        )


def _read_records(folder: Path) -> dict[str, Run]:
    if folder.is_file():
        raise AldetError(f"--records is {folder}, which is a file. Give a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return {file.stem: load(file, Run) for file in folder.glob("[!.]*.json")}


def _write_record(folder: Path, name: str, run: Run) -> None:
    name = _free_name(name, {file.stem for file in folder.glob("*.json")})
    save(folder / f"{name}.json", portable(run))


def _free_name(name: str, taken: set[str]) -> str:
    """A run under other settings may have the name already, and is never replaced."""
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
