"""BDD100K's label files: the 2018 and det_20 releases, merged or one for each image."""

import codecs
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.raw import RawBox, RawFrame, check_finite
from aldet.records.errors import AldetError

# The 2018 release's names, as det_20 spells them.
ALIASES = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle"}
FRAME_ATTRIBUTES = ("weather", "scene", "timeofday")


# Fields that are not declared, such as lane polygons, are skipped without being built.
class _Box(msgspec.Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float


class _Label(msgspec.Struct, gc=False):
    category: str
    box2d: _Box | None = None
    attributes: dict[str, Any] | None = None
    score: float | None = None


class _Frame(msgspec.Struct):
    name: str | None = None
    attributes: dict[str, Any] | None = None
    labels: list[_Label] | None = None
    objects: list[_Label] | None = None  # in the one moment of a per-image file
    frames: "list[_Frame] | None" = None


def read_scalabel(path: Path, left_out: Counter[str]) -> list[RawFrame]:
    """The frames of one file, in its order."""
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        content = msgspec.json.decode(text, type=list[_Frame] | _Frame, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AldetError(
            f"{path} is not a BDD100K label file in UTF-8: {error}. Repair it or download it again."
        ) from error
    if isinstance(content, _Frame):
        # Without a name of its own it is Scalabel's wrapper, {"frames": [...], "config": ...}.
        content = [content] if content.name else content.frames or [content]
    return [_frame(frame, number, path, left_out) for number, frame in enumerate(content, 1)]


def _frame(frame: _Frame, number: int, path: Path, left_out: Counter[str]) -> RawFrame:
    if not frame.name:
        raise AldetError(f"{path}: frame {number} has no name. Give it its image's file name.")
    labels = frame.labels or [label for each in frame.frames or [] for label in each.objects or []]
    boxes = [_box(label, label.box2d) for label in labels if label.box2d]
    for box in boxes:
        check_finite(box.corners, path, frame.name)
    left_out["labels without a box, such as lanes"] += len(labels) - len(boxes)
    given = _lower_keys(frame.attributes)
    attributes = {name: str(given[name]).strip() for name in FRAME_ATTRIBUTES if given.get(name)}
    return RawFrame(frame.name.strip(), path, boxes, attributes)


def _box(label: _Label, box: _Box) -> RawBox:
    given = _lower_keys(label.attributes)
    category = label.category.strip().lower()
    return RawBox(
        ALIASES.get(category, category),
        (box.x1, box.y1, box.x2 + 1, box.y2 + 1),  # BDD100K's corners are inclusive
        crowd=bool(_flag(given.get("crowd")) or _flag(given.get("ignored"))),
        occluded=_flag(given.get("occluded")),
        truncated=_flag(given.get("truncated")),
        score=label.score,
    )


def _lower_keys(attributes: dict[str, Any] | None) -> dict[str, Any]:
    return {name.lower(): value for name, value in (attributes or {}).items()}


def _flag(value: object) -> bool | None:
    return None if value is None else value in (True, "true", "True", "TRUE", "1")
