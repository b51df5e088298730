"""Planning a grid: which runs it has, and what they are called."""

import re
from dataclasses import dataclass
from itertools import product
from typing import Any

from aldet.acquisition.strategies import CODES, find_strategy
from aldet.commands.current import is_current
from aldet.records.results import Fingerprint, Run
from aldet.report.arms import BASELINE
from aldet.report.fairness import is_ceiling, variant
from aldet.study.settings import Settings, chain, parse_settings

CEILING = "ceiling"
SETS = {
    "paper": [*CODES, "all", CEILING],
    "choi": ["random", "entropy", "core_set", "llal", "mc25", "ensemble", "gmm", "eff"],
    "cost": [
        *("random", "edges", "object_count", "most_boxes", "fewest_boxes"),
        *("bald", "eiou", "objectness_bald", "ppal", "pal", "cald", "gain"),
    ],
}
WHOLE_POOL = 10**9


@dataclass(frozen=True)
class Job:
    strategy: str
    variant: str
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        swept = re.sub(r"=/[^,]*/", "=", self.variant)  # of a path, only the file's name
        parts = [self.strategy, swept, f"s{self.settings['seed']}"]
        return re.sub(r"[^\w.]+|\.{2,}", "-", "-".join(parts))

    def is_done_by(self, run: Run, now: Fingerprint) -> bool:
        strategy = CEILING if is_ceiling(run) else run.strategy
        same = (strategy, run.seed) == (self.strategy, self.settings["seed"])
        return same and is_current(run, self.settings, now, [])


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
            params["acquire"] |= {"unit": "images", "price_image": 0.0, "price_box": 0.0}
            params["stop"] |= {"images": None}
        swept = variant(params, list(sweep), strategy == CEILING)
        jobs[strategy, swept, seed] = Job(strategy, swept, params)
    return list(jobs.values())


def _set(params: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.split(".")
    for section in sections:
        params = params[section]
    params[last] = chain(value) if key == "cycles" and isinstance(value, int) else value
