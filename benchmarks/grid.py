"""`aldet grid` with the default model: its wall time against the computing that its runs record.

A brief training on the whole pool first stores the features. It has a study of its own, so the
timed grid starts as a new one does, with the data still to be read.
"""

import re
import tempfile
from collections import defaultdict
from pathlib import Path

import typer
from ruamel.yaml import YAML

from aldet.commands.experiments import read_experiments
from aldet.commands.init import init
from aldet.commands.preset import write_preset
from benchmarks.results import record
from benchmarks.studies import timed

STRATEGIES = ["random", "recommended"]


def default_study(folder: Path, data: Path, cycles: int, **changes: dict[str, int]) -> Path:
    init(folder)
    write_preset(folder, "custom", [data], cycles)
    params = (yaml := YAML()).load(folder / "params.yaml")
    for section, values in changes.items():
        params[section].update(values)
    yaml.dump(params, folder / "params.yaml")
    return folder


def computed(study: Path) -> dict[str, float]:
    """The seconds in the runs' records. The first model, which they share, counts once."""
    runs = [each.run for each in read_experiments(study)]
    first = {run.seed: run.cycles[0] for run in runs}
    cycles = [*first.values(), *(cycle for run in runs for cycle in run.cycles[1:])]
    steps = ("train", "score", "evaluate")
    return {step: round(sum(getattr(each.seconds, step) for each in cycles), 1) for step in steps}


def logged(study: Path) -> dict[str, float]:
    """The seconds of each kind of step. `save` runs beside the next run, unless it is the last."""
    seconds: dict[str, float] = defaultdict(float)
    for log in sorted(study.glob(".dvc/tmp/grid/*.log")):
        for step, took in re.findall(r"Step (\w+).* took ([\d.]+) s", log.read_text("utf-8")):
            seconds[step] += float(took)
    return {step: round(took, 1) for step, took in seconds.items()}


def main(data: Path, cycles: int = 1, seeds: str = "0", shrunk: bool = False) -> None:
    """With --shrunk, it only tries the benchmark out on a few images, and records nothing."""
    brief = {"epochs": 1, "min_steps": 5}
    size = {"split": {"pool": 6, "test": 2, "val": 0}, "acquire": {"first": 2, "batch": 2}}
    size = size | {"train": brief} if shrunk else {}
    with tempfile.TemporaryDirectory() as scratch:
        warm = default_study(Path(scratch, "warm"), data, 0, **size | {"train": brief})
        timed(warm, "aldet", "grid", "ceiling", "--seeds=0")
        study = default_study(Path(scratch, "timed"), data, cycles, **size)
        wall = timed(study, "aldet", "grid", *STRATEGIES, f"--seeds={seeds}", "--jobs=1")["seconds"]
        compute, steps = computed(study), logged(study)
        run = read_experiments(study)[-1].run
    total = sum(compute.values())
    results = {
        "vs_compute": round(wall / total, 2),
        # `conclude` evaluates each final model on the whole pool, which no record counts.
        "vs_compute_and_conclude": round(wall / (total + steps["conclude"]), 2),
        "wall_seconds": wall,
        "compute_seconds": compute,
        "step_seconds": steps,
        "command": f"aldet grid {' '.join(STRATEGIES)} --seeds {seeds}",
        "data": run.data,
        "pool_images": run.pool_images,
        "labelled_images": [cycle.images for cycle in run.cycles],
        "min_steps": run.settings["train"]["min_steps"],
    }
    if shrunk:
        print(results)
    else:
        record("grid", results)


if __name__ == "__main__":
    typer.run(main)
