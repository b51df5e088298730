"""Finished experiments with made-up numbers, for timing the commands that read them."""

import hashlib
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from aldet.commands.experiments import git
from aldet.datasets.classes import PAPER
from aldet.datasets.streets.scene import draw_scene
from aldet.records.files import encode, save
from aldet.records.results import Difficulty, Example, Examples, Precision, Run
from benchmarks.made_up import made_up_run

POOL, CYCLES, BATCH = 10_000, 10, 512
STRATEGIES = ["random", "bald", "eiou", "entropy"]
VALUES = {
    "class": PAPER,
    "size": [f"{n}: {3**n}-{3 ** (n + 1)} px" for n in range(1, 6)],
    "weather": ["clear", "foggy", "overcast", "partly cloudy", "rainy", "snowy", "undefined"],
    "scene": ["city street", "gas stations", "highway", "parking lot", "residential", "tunnel"],
    "timeofday": ["dawn/dusk", "daytime", "night", "undefined"],
    "occluded": ["no", "yes"],
    "truncated": ["no", "yes"],
}


def large_run(strategy: str, seed: int, rng: np.random.Generator) -> Run:
    def histograms(count: int) -> dict[str, dict[str, int]]:
        return {
            name: {value: int(rng.poisson(count / (i + 1))) for i, value in enumerate(values)}
            for name, values in VALUES.items()
        }

    ap50 = 0.1 * np.log(np.arange(2, CYCLES + 2)) + rng.normal(0, 0.006, CYCLES)
    boxes = np.cumsum(rng.poisson(rng.uniform(7_000, 12_000), CYCLES))
    run = made_up_run(strategy, seed, ap50.tolist(), boxes.tolist(), PAPER)
    slices = {
        name: {value: Precision(rng.uniform(0.2, 0.4), 0.1, 500, 0.1) for value in VALUES[name]}
        for name in list(VALUES)[2:]
    }
    chosen = rng.permutation(POOL)[: CYCLES * BATCH].reshape(CYCLES, BATCH)
    cycles = [
        replace(
            cycle,
            images=BATCH * (cycle.cycle + 1),
            batch=[f"{image:017}" for image in batch],
            histograms=histograms(100),
            evaluation=replace(cycle.evaluation, slices=slices),
        )
        for cycle, batch in zip(run.cycles, chosen, strict=True)
    ]
    return replace(run, pool_images=POOL, pool_histograms=histograms(POOL), cycles=cycles)


def final_files(rng: np.random.Generator) -> dict[str, bytes]:
    files = {}
    for name, image in {
        "0.jpg": draw_scene(rng).image.resize((480, 270)),
        "0.png": Image.fromarray(rng.integers(0, 255, (9, 16), np.uint8)).resize((480, 270)),
    }.items():
        image.save(stream := io.BytesIO(), Image.registered_extensions()[name[1:]])
        files[name] = stream.getvalue()
    boxes = [(x, 100.0, x + 30, 160.0) for x in np.linspace(0, 440, 100).tolist()]
    examples = [
        Example(f"i{n}", 0.5, n < 3, "0.jpg", "0.png", 0.1, boxes, ["car"] * 100, [0.5] * 100)
        for n in range(6)
    ]
    ap50 = {
        f"{image:017}": round(value, 4) for image, value in enumerate(rng.random(POOL).tolist())
    }
    files["examples.json"] = encode(Examples(examples))
    return files | {"difficulty.json": encode(Difficulty(ap50))}


def store_experiment(root: Path, run: Run, files: dict[str, bytes]) -> None:
    """As DVC would: a commit under refs/exps, whose lock file points into the cache."""

    def cache(content: bytes, suffix: str = "") -> str:
        md5 = hashlib.md5(content).hexdigest() + suffix
        path = root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return md5

    listing = json.dumps([{"relpath": name, "md5": cache(data)} for name, data in files.items()])
    folder = cache(listing.encode(), ".dir")
    (root / "dvc.lock").write_text(f"stages:\n  conclude:\n    outs:\n    - md5: {folder}\n")
    save(root / "metrics/run.json", run)
    git(root, "add", "--all")
    git(root, "-c", "user.name=aldet", "-c", "user.email=aldet@localhost", "commit", "-m", "run")
    git(root, "update-ref", f"refs/exps/00/0/{run.strategy}-s{run.seed}", "HEAD")


def write_experiments(study: Path, count: int) -> None:
    """Each of the strategies with as many seeds as make `count` runs."""
    rng = np.random.default_rng(0)
    for seed in range(count // len(STRATEGIES)):
        for strategy in STRATEGIES:
            store_experiment(study, large_run(strategy, seed, rng), final_files(rng))
