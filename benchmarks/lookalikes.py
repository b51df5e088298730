"""How `--near` sorts altered copies of real frames from different frames."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import typer
from PIL import Image, ImageEnhance

from aldet.datasets.locate import IMAGE_SUFFIXES, files_in
from aldet.labelling.defaults import NEAR
from aldet.labelling.lookalikes import Lookalikes, signature
from benchmarks.results import record

FRAMES = 1000


def shifted(share: float) -> Callable[[Image.Image], Image.Image]:
    return lambda image: image.crop((share * image.width, 0, image.width, image.height))


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "halved": lambda image: image.reduce(2),
    "10% darker": lambda image: ImageEnhance.Brightness(image).enhance(0.9),
    "shifted 1%": shifted(0.01),
    "shifted 3%": shifted(0.03),
}


def caught(folder: Path, scratch: Path) -> dict[str, float]:
    """The share of each kind of image that is called a near-duplicate."""
    files, known = files_in(folder, IMAGE_SUFFIXES)[:FRAMES], Lookalikes(NEAR)
    counts = dict.fromkeys(["other frames", *CHANGES], 0)
    for file in files:
        counts["other frames"] += bool(known.repeated(mark := signature(file), ""))
        known.add(mark, file.name, "")
        for name, change in CHANGES.items():
            change(Image.open(file)).save(scratch, quality=60)
            counts[name] += bool(known.repeated(signature(scratch), ""))
    return {name: round(count / len(files), 3) for name, count in counts.items()} | {
        "of": len(files)
    }


def main(driving: Path, cells: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {"driving": driving, "cells": cells}
        record("lookalikes", {k: caught(v, Path(scratch, "a.jpg")) for k, v in folders.items()})


if __name__ == "__main__":
    typer.run(main)
