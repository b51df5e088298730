"""Each command on made-up data of a usual size, and of ten times that.

To time another command, give it a line in COMMANDS, and add what it reads to `write_inputs`.
"""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML

from aldet.detectors.model import Model, detector_for
from aldet.records.images import ImageSet
from aldet.runtime.digests import LIBRARY
from aldet.runtime.forking import forking
from aldet.runtime.store import Store
from aldet.study.preset import preset_settings
from aldet.training.job import TrainingJob
from benchmarks.experiments import write_experiments
from benchmarks.made_up_files import TINY_MODEL, write_bdd100k, write_detections
from benchmarks.results import record
from benchmarks.studies import ENVIRONMENT, new_study, timed

# The usual size. Images have 18 boxes and about 40 detections each. The model reads `val`.
USUAL = {"train": 1_000, "val": 200, "test": 2_000, "runs": 4, "cycles": 4, "features": 5_000}
LABELS, IMAGES = "../data/labels/det_20/det_train.json", "../data/images/100k"
# They run in this order, in the folder `study`, which lies beside the inputs.
COMMANDS = {
    "--help": "--help",
    "strategies": "strategies",
    "init": "init ../new",
    "upgrade": "upgrade",
    "inspect": "inspect ../data",
    "evaluate": f"evaluate {LABELS} ../train.json",
    "select --detections": f"select --pool {IMAGES}/test --detections ../test.json "
    f"--labels {LABELS} --images 100 --out ../rounds/1",
    "select --model": f"select --pool {IMAGES}/val --model ../model.safetensors "
    "--images 100 --out ../other/1",
    "status": "status ../rounds",
    "audit": f"audit {LABELS} --detections ../train.json --out ../audit",
    "export": f"export --labels {LABELS} --format yolo --out ../exported",
    "predict": f"predict --pool {IMAGES}/val --model ../model.safetensors --out ../found.json",
    "compare": "compare",
    "prune": "prune",
    "repair": "repair",
    "cache": "cache",
    "preset": "preset custom --data ../data",
}


def write_inputs(folder: Path, sizes: dict[str, int]) -> None:
    labels = write_bdd100k(folder / "data", {key: sizes[key] for key in ("train", "val", "test")})
    for split in ("train", "test"):
        write_detections(folder / f"{split}.json", labels[split], each=40)
    settings = preset_settings("demo", {"model": TINY_MODEL})
    job = TrainingJob(ImageSet(folder, []), labels["train"].only([]), settings.train)
    untrained = Model.train(settings.model, detector_for(settings.model).pretrained(folder), job)
    untrained.checkpoint.save(folder / "model.safetensors")
    write_experiments(study := new_study(folder / "study"), sizes["runs"])
    write_lock(study / "dvc.lock", sizes["cycles"])
    (store := Store()).folder.mkdir()
    for number in range(sizes["features"]):
        store.path(f"{number:016x}").touch()


def write_lock(path: Path, cycles: int) -> None:
    """The demo's lock file, with its first cycle repeated."""
    lock = (yaml := YAML(typ="safe", pure=False)).load(LIBRARY.parent / "dvc.lock")
    first = {name: stage for name, stage in lock["stages"].items() if name.endswith("@c01")}
    for cycle in range(1, cycles + 1):
        lock["stages"] |= {f"{name[:-2]}{cycle:02}": deepcopy(each) for name, each in first.items()}
    yaml.default_flow_style = False
    yaml.dump(lock, path)


def measure(folder: Path, scale: int, names: list[str]) -> dict[str, object]:
    sizes = {key: scale * count for key, count in USUAL.items()}
    os.environ["ALDET_FEATURES"] = ENVIRONMENT["ALDET_FEATURES"] = str(folder / "features")
    with forking(), ProcessPoolExecutor(1) as apart:  # a child's peak starts at its parent's
        apart.submit(write_inputs, folder, sizes).result()
    times = {name: timed(folder / "study", "aldet", *COMMANDS[name].split()) for name in names}
    return times | {"sizes": sizes}


def main(
    only: Annotated[list[str] | None, typer.Option(help="Time these, and record nothing.")] = None,
) -> None:
    results = {}
    for name, scale in {"usual": 1, "ten_times": 10}.items():
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = measure(Path(scratch), scale, only or list(COMMANDS))
    if not only:
        record("commands", results)


if __name__ == "__main__":
    typer.run(main)
