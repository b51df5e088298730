"""What every reader returns: a data set as its files state it, before any cleaning."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aldet.records.errors import AldetError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}

Corners = tuple[float, float, float, float]


class RawBox(NamedTuple):
    category: str
    corners: Corners
    crowd: bool = False
    difficult: bool = False
    occluded: bool | None = None
    truncated: bool | None = None
    score: float | None = None  # in a file of detections


@dataclass(frozen=True)
class RawFrame:
    name: str
    source: Path  # the label file, for messages
    boxes: list[RawBox]
    attributes: dict[str, str] = field(default_factory=dict)
    size: tuple[int, int] | None = None  # width and height, where the labels declare them
    path: Path | None = None  # the image, once it has been found


@dataclass(frozen=True)
class RawData:
    train: list[RawFrame]
    val: list[RawFrame]
    test: list[RawFrame]  # empty unless the data has a labelled test split of its own
    unlabelled: list[Path]
    left_out: Counter[str]  # how many of what, for the user to see


def check_finite(corners: Corners, source: Path, frame: str) -> None:
    if not math.isfinite(sum(corners)):
        raise AldetError(f"{source}: {frame} has the box {corners}. Give it four finite numbers.")


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """Sorted, at any depth, without hidden files such as macOS's `._name.jpg`."""
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    ]
    return sorted(found, key=str)


def images_by_stem(folder: Path) -> dict[str, Path]:
    """Labels often give another extension than the file has, or none: match without it."""
    images: dict[str, Path] = {}
    for path in files_in(folder, IMAGE_SUFFIXES):
        if images.setdefault(path.stem, path) != path:
            raise AldetError(
                f"{images[path.stem]} and {path} have the same name, so a label could mean "
                "either. Remove or rename one."
            )
    return images


def stem(name: str) -> str:
    """The key of `images_by_stem` for a name in a label file."""
    path = Path(name.replace("\\", "/"))
    return path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name
