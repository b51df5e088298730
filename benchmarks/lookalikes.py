"""Which altered copies of real frames go last as lookalikes, and which are skipped as copies."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import typer
from PIL import Image, ImageDraw, ImageEnhance

from aldet.datasets.locate import IMAGE_SUFFIXES, files_in
from aldet.labelling.defaults import NEAR
from aldet.round.copies import Known, look_at
from benchmarks.results import record

FRAMES = 200


def shifted(share: float) -> Callable[[Image.Image], Image.Image]:
    return lambda image: image.crop((share * image.width, 0, image.width, image.height))


def with_object(image: Image.Image) -> Image.Image:
    """A square of 6 pixels in the middle, 60 levels lighter or darker than what it covers."""
    x, y = image.width // 2, image.height // 2
    covered = image.crop((x, y, x + 6, y + 6)).resize((1, 1)).tobytes()
    step = 60 if sum(covered) < 3 * 128 else -60
    colour = tuple(min(max(level + step, 0), 255) for level in covered)
    ImageDraw.Draw(image).rectangle((x, y, x + 5, y + 5), colour)
    return image


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "saved again": lambda image: image,
    "halved": lambda image: image.reduce(2),
    "10% darker": lambda image: ImageEnhance.Brightness(image).enhance(0.9),
    "shifted 1%": shifted(0.01),
    "shifted 3%": shifted(0.03),
    "6-pixel object": with_object,
}


def caught(folder: Path, scratch: Path) -> dict[str, object]:
    """The share of each kind of image that goes last, and that is skipped if it keeps its name."""
    files, known = files_in(folder, IMAGE_SUFFIXES)[:FRAMES], Known()
    last = dict.fromkeys(["other frames", *CHANGES], 0)
    skipped = dict(last)

    def judge(path: Path, name: str, kind: str) -> None:
        image = look_at(path, name)
        last[kind] += bool(known.lookalikes.within(image.signature, NEAR))
        skipped[kind] += bool(known.original_of(image) or known.saved_anew(image))

    for file in files:
        judge(file, file.name, "other frames")
        known.add(look_at(file, file.name))
        for kind, change in CHANGES.items():
            change(Image.open(file).convert("RGB")).save(scratch, quality=60)
            judge(scratch, file.name, kind)

    def shares(counts: dict[str, int]) -> dict[str, float]:
        return {kind: round(count / len(files), 3) for kind, count in counts.items()}

    return {"lookalike": shares(last), "skipped as namesake": shares(skipped), "of": len(files)}


def main(driving: Path, cells: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {"driving": driving, "cells": cells}
        record("lookalikes", {k: caught(v, Path(scratch, "a.jpg")) for k, v in folders.items()})


if __name__ == "__main__":
    typer.run(main)
