"""A small frozen-trunk grid with stored features, from an empty store, and with none."""

import io
import os
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import typer

from aldet.commands.jobs import plan
from aldet.runtime.store import DEFAULT_LIMIT
from aldet.study.folder import Study
from aldet.study.preset import preset_settings
from benchmarks.grid import run_jobs
from benchmarks.results import record

# The bdd100k-small preset at a sixtieth of its size, on generated scenes.
SMALLER: dict[str, Any] = {
    "cycles": 2,
    "acquire": {"unit": "images", "first": 4, "batch": 4},
    "data": {"classes": "data"},
    "generate": {"train": 68, "val": 0},
    "split": {"test": 17, "pool": None, "val": 0},
    "train": {"epochs": 1, "min_steps": 34},
    "evaluate": {"skip_classes": []},
}
STRATEGIES = ["random", "entropy", "gain"]


def main() -> None:
    settings, seconds, ap50 = preset_settings("bdd100k-small", SMALLER), {}, {}
    jobs = plan(settings, STRATEGIES, [0], {})
    for name, limit in {"stored": DEFAULT_LIMIT, "recomputed": 0}.items():
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            os.environ["ALDET_FEATURES"] = str(Path(folder, "features"))
            os.environ["ALDET_FEATURES_GB"] = str(limit)
            began = time.perf_counter()
            runs = [run for _, run in run_jobs(Study(Path(folder), settings), jobs)]
            seconds[name] = round(time.perf_counter() - began, 1)
        ap50[name] = [round(run.cycles[-1].evaluation.overall.ap50, 4) for run in runs]
    ratio = round(seconds["recomputed"] / seconds["stored"], 2)
    record("features", {"vs_recomputing": ratio, "seconds": seconds, "final_ap50": ap50})


if __name__ == "__main__":
    typer.run(main)
