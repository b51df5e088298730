"""`aldet grid`: strategies x seeds as named DVC experiments."""

import re
import shlex
import time
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from tqdm import tqdm

from aldet.acquisition.strategies import CODES, find_strategy
from aldet.commands.experiments import experiment_commits, read_experiments
from aldet.commands.workshop import Workshop, workshop
from aldet.records.errors import AldetError, first_few
from aldet.records.results import Fingerprint, Run
from aldet.report.arms import BASELINE
from aldet.report.fairness import check_sweep, is_ceiling, matches, variant
from aldet.study.check import check_paths, check_strategy
from aldet.study.folder import Study
from aldet.study.settings import Settings, chain, parse_settings

CEILING = "ceiling"
SETS = {
    "paper": [*CODES, "all", CEILING],
    "choi": ["random", "entropy", "core_set", "llal", "mc25", "ensemble", "gmm", "eff"],
}
WHOLE_POOL = 10**9


@dataclass(frozen=True)
class Job:
    strategy: str
    variant: str
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        parts = [self.strategy, self.variant, f"s{self.settings['seed']}"]
        return re.sub(r"[^\w.]+|\.{2,}", "-", "-".join(parts))

    def is_done_by(self, run: Run, now: Fingerprint) -> bool:
        if run.seed != self.settings["seed"] or not matches(run, self.settings, now, []):
            return False
        return self.strategy == (CEILING if is_ceiling(run) else run.strategy)


def run_grid(root: Path, names: list[str], seeds: str, sweeps: list[str]) -> None:
    settings = Study.open(root).settings
    sweep = dict(map(_parse_sweep, sweeps))
    check_sweep(list(sweep), settings.model_dump())
    jobs = plan(settings, names, _parse_seeds(seeds), sweep)
    for job in jobs:
        study = Study(root, parse_settings(job.settings))
        check_strategy(study)
        check_paths(study)

    with workshop(root, "grid") as shop:
        print("Checking the data and earlier runs", flush=True)
        first_of_variant = {job.variant: job for job in reversed(jobs)}
        now = {name: shop.fingerprint(job.settings) for name, job in first_of_variant.items()}
        earlier, done, waiting = read_experiments(root), [], []
        for job in jobs:
            if same := [e.name for e in earlier if job.is_done_by(e.run, now[job.variant])]:
                done.append(same[-1])
            else:
                waiting.append(job)
        print(f"{len(jobs)} runs: {len(done)} finished earlier, {len(waiting)} to do", flush=True)
        finished, failed = _work(shop, waiting)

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


def plan(
    settings: Settings, names: list[str], seeds: list[int], sweep: dict[str, list[Any]]
) -> list[Job]:
    """Seed by seed, so that an unfinished grid already has whole pairs."""
    names = [each for name in names for each in (SETS.get(name, [name]))]
    strategies = dict.fromkeys(n if n == CEILING else find_strategy(n).name for n in names)
    jobs = {}
    for seed, values, strategy in product(seeds, product(*sweep.values()), strategies):
        params = settings.model_dump() | {"utility": strategy, "aggregation": "auto", "seed": seed}
        for key, value in zip(sweep, values, strict=True):
            _set(params, key, value)
        params = parse_settings(params).model_dump()
        if strategy == CEILING:
            if seed != seeds[0] and len(strategies) > 1:  # alone, it is what is being studied
                continue
            params |= {"utility": BASELINE, "cycles": {}}
            params["acquire"] |= {"first": WHOLE_POOL, "first_by": "random"}
            params["stop"] |= {"images": None}
        swept = variant(params, list(sweep), strategy == CEILING)
        jobs[strategy, swept, seed] = Job(strategy, swept, params)
    return list(jobs.values())


def _work(shop: Workshop, jobs: list[Job]) -> tuple[list[str], list[str]]:
    """The names of the experiments that finished, and of those that failed."""
    finished, failed, began = [], [], time.monotonic()
    layout = "{desc} {bar} {n}/{total} runs{postfix}"
    with tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar:
        for number, job in enumerate(jobs, 1):
            name = _free_name(shop.root, job.name)
            bar.write(f"[{number}/{len(jobs)}] {name}")
            try:
                shop.run(name, job.settings, bar.set_description_str)
                finished.append(name)
            except AldetError as error:
                failed.append(name)
                bar.write(f"  failed: {error}")
            spent = time.monotonic() - began
            left = f"about {tqdm.format_interval(spent / number * (len(jobs) - number))} left"
            bar.set_postfix_str(left)
            bar.update()
            if number < len(jobs):
                bar.write(f"  {tqdm.format_interval(spent)} so far, {left}")
    return finished, failed


def _free_name(root: Path, name: str) -> str:
    """An experiment under other settings may have the name already, and is never replaced."""
    taken = {name for name, _ in experiment_commits(root)}
    return next(n for i in count(1) if (n := f"{name}-{i}" if i > 1 else name) not in taken)


def _set(params: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.split(".")
    for section in sections:
        params = params[section]
    params[last] = chain(value) if key == "cycles" and isinstance(value, int) else value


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
