"""`aldet select --detections` on 200,000 images, with made-up images and detections."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from benchmarks.results import record

DISTINCT = 5_000  # the other images are links to these


def make_pool(folder: Path, images: int, each: int) -> None:
    rng = np.random.default_rng(0)
    (folder / "pool").mkdir()
    with (folder / "results.json").open("w") as results:
        for number in range(images):
            path = folder / "pool" / f"frame_{number:06}.jpg"
            if number < DISTINCT:
                blotches = rng.integers(0, 255, (9, 16, 3), np.uint8)
                Image.fromarray(blotches).resize((640, 360)).save(path)
            else:
                path.hardlink_to(path.with_stem(f"frame_{number % DISTINCT:06}"))
            rows = [
                {"image_id": path.stem, "category_id": index % 10, "bbox": box, "score": score}
                for index, (*box, score) in enumerate(
                    (rng.random((each, 5)) * [500, 250, 100, 100, 1]).round(3).tolist()
                )
            ]
            results.write(("," if number else "[") + json.dumps(rows)[1:-1])
        results.write("]")


def main(images: int = 200_000, each: int = 20) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        make_pool(folder := Path(scratch), images, each)
        options = {"pool": "pool", "detections": "results.json", "out": "round"}
        command = [sys.executable, "-m", "aldet", "select", "--images=1000"]
        began = time.perf_counter()
        subprocess.run(command + [f"--{k}={folder / v}" for k, v in options.items()], check=True)
        seconds = round(time.perf_counter() - began, 1)
    peak = round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6, 2)  # kB on Linux
    record(
        "selecting",
        {"seconds": seconds, "peak_gb": peak, "images": images, "detections": images * each},
    )


if __name__ == "__main__":
    typer.run(main)
