"""What every reader gives: frames as their files state them, before any cleaning."""

import cmath
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from aldet.records.errors import AldetError

SPLITS = ("train", "val", "test")

Corners = tuple[float, float, float, float]

# What a file of detections may leave open.
ClassNumbers = Literal["ids", "from-0", "from-1"]
ImageIds = Literal["labels", "names"]
RowLayout = Literal["box", "confidence-second", "corners", "pose", "polygon"]


class RawBox(NamedTuple):
    category: str
    corners: Corners
    crowd: bool = False
    difficult: bool = False
    occluded: bool | None = None
    truncated: bool | None = None
    score: float | None = None  # in a file of detections

    @property
    def has_area(self) -> bool:
        x1, y1, x2, y2 = self.corners
        return x1 != x2 and y1 != y2


@dataclass(frozen=True, slots=True)
class RawFrame:
    name: str
    source: Path  # the label file, for messages
    boxes: list[RawBox]
    attributes: dict[str, str] = field(default_factory=dict)
    size: tuple[int, int] | None = None  # width and height, where they are known
    path: Path | None = None  # the image, once it has been found
    split: str | None = None
    fractions: bool = False  # whether the corners are fractions of the image's size
    alias: str | None = None  # a second name to look for
    key: str | None = None  # COCO's image id
    # The video that it is a frame of, or the photo that it is a copy of, if the export says so.
    video: str | None = None
    digests: tuple[str, ...] = ()  # if given, the image must have one of them

    def __post_init__(self) -> None:
        for box in self.boxes:
            if not math.isfinite(sum(box.corners)):
                raise self.fault(f"has the box {box.corners}. Give it four finite numbers.")
            if not box.category:
                raise self.fault(f"has a box without a class at {box.corners}. Give it one.")

    def fault(self, what: str) -> AldetError:
        return AldetError(f"{self.source}: {self.name} {what}")

    def sized(self, size: tuple[int, int]) -> RawFrame:
        """With its size known, and so with its corners in pixels."""
        boxes, (w, h) = self.boxes, size
        if self.fractions:
            boxes = [
                box._replace(corners=(x1 * w, y1 * h, x2 * w, y2 * h))
                for box in boxes
                for x1, y1, x2, y2 in [box.corners]
            ]
        return replace(self, boxes=boxes, size=size, fractions=False)


@dataclass(frozen=True)
class Notes:
    """What a reader learns beside the frames. The counts are for the user to see."""

    left_out: Counter[str] = field(default_factory=Counter)
    assumed: Counter[str] = field(default_factory=Counter)
    # The classes that the files list, in order, each with its id if it has one.
    declared: list[tuple[str, int | None]] = field(default_factory=list)
    unlabelled: list[Path] = field(default_factory=list)  # a split without public labels
    # Other ways in which detections could be read: a field of DetectionOptions, and its value.
    other_readings: list[tuple[str, str]] = field(default_factory=list)

    def declare(self, names: Mapping[int, str] | Mapping[str, str]) -> None:
        """A file's list of classes, by their ids."""
        for key, name in names.items():
            self.declared.append((name, int(key) if str(key).isdecimal() else None))

    def lines(self) -> list[str]:
        counts = {"Left out": +self.left_out, "Note": +self.assumed}
        return [f"{kind}: {n:,} {what}" for kind in counts for what, n in counts[kind].items()]


@lru_cache(4096)
def tidy(name: str) -> str:
    """A name as it shows: without colour codes, control characters or spare spaces."""
    visible = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]", "", name)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def bounds(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def turned(corners: Corners, degrees: float, about: tuple[float, float] | None = None) -> Corners:
    """The upright box around one that is turned clockwise, by default about its centre."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    pivot = complex(*about) if about else complex(x1 + x2, y1 + y2) / 2
    turn = cmath.rect(1, math.radians(degrees))
    points = [pivot + (complex(x, y) - pivot) * turn for x in (x1, x2) for y in (y1, y2)]
    return bounds([point.real for point in points], [point.imag for point in points])


def widened(first: float, second: float, low: float, high: float) -> tuple[float, float]:
    """Two edges, with `low` added to the lower and `high` to the higher. They keep their order."""
    return (first + low, second + high) if first <= second else (first + high, second + low)


def flagged(
    category: str, corners: Corners, given: Mapping[str, object] | None, score: float | None = None
) -> RawBox:
    """A box with the flags found among its attributes, however they are capitalised."""
    if not given:
        return RawBox(tidy(category), corners, score=score)
    flags = {name.lower(): is_set(value) for name, value in given.items()}
    crowd = any(flags.get(name) for name in ("crowd", "iscrowd", "ignored"))
    marks = bool(flags.get("difficult")), flags.get("occluded"), flags.get("truncated")
    return RawBox(tidy(category), corners, crowd, *marks, score)


def is_set(flag: object) -> bool | None:
    return _FLAG.get(str(flag).strip().lower())


_FLAG = dict.fromkeys(["1", "1.0", "true", "yes"], True) | dict.fromkeys(
    ["0", "0.0", "false", "no"], False
)


def image_attributes(given: Mapping[str, object] | None) -> dict[str, str]:
    """Plain values only: lists and objects make no histogram."""
    plain = {k: tidy(str(v)) for k, v in (given or {}).items() if isinstance(v, str | int | float)}
    return {tidy(name).lower(): value for name, value in plain.items() if value}


def declared_size(width: float | None, height: float | None) -> tuple[int, int] | None:
    """Some labelling tools write a size of 0 x 0."""
    return (int(width), int(height)) if width and height and 0 < width + height < 1e9 else None


def split_named(name: str, file: bool = False) -> str | None:
    """The split that a folder or file is named for: valid or train2017, but not train_station."""
    words = [word for word in re.findall("[a-z]+", name.lower()) if word not in _FILLERS]
    # A file's name often starts with that of its data set: cells_val.json.
    return _SPELLINGS.get(words[-1]) if len(words) == 1 or (words and file) else None


_SPELLINGS = {split: split for split in SPLITS} | {"valid": "val", "validation": "val"}
_SPELLINGS |= {"training": "train", "trainval": "train", "testing": "test"}
_FILLERS = {"obj", "data", "set", "split", "images", "labels", "annotations", "coco"}


def split_of(path: Path, root: Path) -> str | None:
    """From the folders between `root` and a file."""
    return next(filter(None, map(split_named, path.relative_to(root).parts[-2::-1])), None)
