"""Every stage and command on made-up data in BDD100K's layout and counts, and on a tenth of it."""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from aldet.datasets.classes import PAPER
from aldet.records.files import load
from aldet.records.images import Manifest
from benchmarks.made_up import made_up_labels
from benchmarks.results import record
from benchmarks.studies import new_study, timed

COUNTS = {"train": 70_000, "val": 10_000, "test": 20_000}
SIZE = (128, 72)
STAGES = ["code", "check", "prepare", "pretrained", "first_batch"]
STAGES += [f"{step} c00" for step in ("annotate", "train", "evaluate")]
STAGES += [f"{step} c01" for step in ("score", "select", "annotate", "train", "evaluate")]
STAGES += ["conclude", "report"]


def write_data(folder: Path, share: float) -> None:
    rng = np.random.default_rng(0)
    (folder / "labels/det_20").mkdir(parents=True)
    (folder / "GENERATED.txt").write_text("Blotches with made-up boxes, for timing.\n")
    for split, count in COUNTS.items():
        names = [f"{split}-{number:05}.jpg" for number in range(round(share * count))]
        (images := folder / "images/100k" / split).mkdir(parents=True)
        for name in names:
            blotches = rng.integers(0, 255, (9, 16, 3), np.uint8)
            Image.fromarray(blotches).resize(SIZE).save(images / name)
        if split == "test":
            continue
        labels = made_up_labels(np.full((len(names), 2), SIZE), rng)
        boxes: list[list[object]] = [[] for _ in names]
        for row, corners in enumerate(labels.boxes.tolist()):
            flags = {name: bool(values[row]) for name, values in labels.flags.items()}
            box = {"id": str(row), "category": PAPER[labels.classes[row]], "attributes": flags}
            box2d = dict(zip(("x1", "y1", "x2", "y2"), corners, strict=True))
            boxes[labels.image[row]].append({**box, "box2d": box2d})
        frames = [
            {"name": name, "attributes": {k: v[n] for k, v in labels.attributes.items()}}
            | {"labels": boxes[n]}
            for n, name in enumerate(names)
        ]
        (folder / f"labels/det_20/det_{split}.json").write_text(json.dumps(frames))


def measure(folder: Path, share: float) -> dict[str, object]:
    data = folder / "bdd100k"
    with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
        apart.submit(write_data, data, share).result()
    changes = {
        "utility": "gain",
        "cycles": 1,
        "acquire": {"first": 512, "batch": 512},
        "data": {"path": str(data), "classes": "paper"},
        "generate": {"train": 0, "val": 0},
        "split": {"test": round(share * 10_000), "group": None},
        "model": {"image_size": list(SIZE), "channels": 16, "hidden": 32, "proposals": 20},
        "train": {"epochs": 1, "min_steps": 0},
    }
    study = new_study(folder / "study", changes)
    results: dict[str, object] = {
        "dvc repro prepare": timed(study, "dvc", "repro", "prepare"),
        "dvc status": timed(study, "dvc", "status", "prepare"),
        "aldet inspect": timed(study, "aldet", "inspect", data),
    }
    for stage in STAGES:
        results[stage] = timed(study, *f"stages.{stage}".split())
        if stage == "prepare":  # no later stage can then parse them
            (data / "labels").rename(folder / "labels")
    model, pool = study / "aldet-build/models/c01/model.safetensors", data / "images/100k/test"
    options = [f"--model={model}", f"--pool={pool}", f"--out={folder / 'round'}", "--images=512"]
    results["aldet select --model"] = timed(study, "aldet", "select", *options)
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
