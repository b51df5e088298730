"""Every stage on made-up data in BDD100K's layout and counts, and on a tenth of it."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import typer

from aldet.records.files import load
from aldet.records.images import Manifest
from aldet.runtime.forking import forking
from benchmarks.made_up_files import TINY_MODEL, write_bdd100k
from benchmarks.results import record
from benchmarks.studies import new_study, timed

COUNTS = {"train": 70_000, "val": 10_000, "test": 20_000}
STAGES = ["code", "check", "prepare", "pretrained", "first_batch"]
STAGES += [f"{step} c00" for step in ("annotate", "train", "evaluate")]
STAGES += [f"{step} c01" for step in ("score", "select", "annotate", "train", "evaluate")]
STAGES += ["conclude", "report"]


def write_data(folder: Path, counts: dict[str, int]) -> None:
    write_bdd100k(folder, counts)  # its labels would add to the caller's memory


def measure(folder: Path, share: float) -> dict[str, object]:
    data, counts = folder / "bdd100k", {k: round(share * count) for k, count in COUNTS.items()}
    with forking(), ProcessPoolExecutor(1) as apart:  # a child's peak starts at its parent's
        apart.submit(write_data, data, counts).result()
    changes = {
        "utility": "gain",
        "cycles": 1,
        "acquire": {"first": 512, "batch": 512},
        "data": {"path": str(data), "classes": "paper"},
        "generate": {"train": 0, "val": 0},
        "split": {"test": round(share * 10_000), "group": None},
        "model": TINY_MODEL,
        "train": {"epochs": 1, "min_steps": 0},
    }
    study = new_study(folder / "study", changes)
    results: dict[str, object] = {
        "dvc repro prepare": timed(study, "dvc", "repro", "prepare"),
        "dvc status": timed(study, "dvc", "status", "prepare"),
    }
    for stage in STAGES:
        results[stage] = timed(study, *f"stages.{stage}".split())
        if stage == "prepare":  # no later stage can then parse them
            (data / "labels").rename(folder / "labels")
    manifest = load(study / "aldet-build/manifest.json", Manifest)
    splits = {key: len(getattr(manifest, key)) for key in ("pool", "val", "test", "unlabelled")}
    return results | {"images": splits}


def main(shares: list[float] = [0.1, 1.0]) -> None:  # noqa: B006 (typer reads the default)
    sections = {}
    for share in shares:
        with tempfile.TemporaryDirectory() as scratch:
            sections[f"size_{round(share * sum(COUNTS.values()))}"] = measure(Path(scratch), share)
    for name, results in sections.items():  # last, since it imports torch
        record(name, results)


if __name__ == "__main__":
    typer.run(main)
