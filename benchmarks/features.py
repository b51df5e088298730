"""A small frozen-trunk grid with stored features, from an empty store, and with none."""

import tempfile
from pathlib import Path
from typing import Any

import typer

from aldet.commands.experiments import read_experiments
from aldet.commands.init import init
from aldet.runtime.store import DEFAULT_LIMIT
from aldet.study.preset import preset_text
from benchmarks.results import record
from benchmarks.studies import ENVIRONMENT, timed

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
    seconds, ap50 = {}, {}
    for name, limit in {"stored": DEFAULT_LIMIT, "recomputed": 0}.items():
        with tempfile.TemporaryDirectory() as folder:
            ENVIRONMENT["ALDET_FEATURES"] = str(Path(folder, "features"))
            ENVIRONMENT["ALDET_FEATURES_GB"] = str(limit)
            init(study := Path(folder, "study"))
            (study / "params.yaml").write_text(preset_text("bdd100k-small", SMALLER), "utf-8")
            seconds[name] = timed(study, "aldet", "grid", *STRATEGIES, "--seeds=0")["seconds"]
            runs = [each.run for each in read_experiments(study)]
        ap50[name] = [round(run.cycles[-1].evaluation.overall.ap50, 4) for run in runs]
    ratio = round(seconds["recomputed"] / seconds["stored"], 2)
    record("features", {"vs_recomputing": ratio, "seconds": seconds, "final_ap50": ap50})


if __name__ == "__main__":
    typer.run(main)
