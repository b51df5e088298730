"""`aldet compare` at the paper's size: 16 strategies x 2 seeds x 30 cycles, on made-up numbers."""

import hashlib
import io
import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from aldet.acquisition.strategies import CODES, find_strategy
from aldet.commands.experiments import DVC, git
from aldet.datasets.classes import PAPER
from aldet.datasets.streets.scene import draw_scene
from aldet.records.files import encode, save
from aldet.records.results import Difficulty, Example, Examples, Precision, Run
from benchmarks.made_up import made_up_run
from benchmarks.results import record

POOL, CYCLES, BATCH = 60_000, 30, 512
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


def main(folder: Path) -> None:
    """Build the experiments in a new FOLDER, and leave the page there."""
    folder.mkdir(parents=True)
    git(folder, "init")
    subprocess.run([*DVC, "init", "--quiet"], cwd=folder, check=True)
    (folder / "dvc.yaml").touch()
    rng = np.random.default_rng(0)
    for code in [*CODES, "all"]:
        for seed in (0, 1):
            run = large_run(find_strategy(code).name, seed, rng)
            store_experiment(folder, run, final_files(rng))
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "aldet", "compare"], cwd=folder, check=True)
    record("compare", {"seconds": round(time.perf_counter() - began, 1), "runs": 32, "pool": POOL})


if __name__ == "__main__":
    typer.run(main)
