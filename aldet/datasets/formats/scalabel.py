"""Scalabel, the format of BDD100K's 2018 and det_20 labels: merged, or a file for each image."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.parsing import decode_record, read_json, reading
from aldet.datasets.raw import Notes, RawFrame, declared_size, flagged, image_attributes, widened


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


class _Moment(msgspec.Struct):
    objects: list[_Label] | None = None


class _Size(msgspec.Struct):
    width: float
    height: float


class _Frame(msgspec.Struct, rename={"video": "videoName"}):
    name: str
    video: str | None = None
    size: _Size | None = None
    attributes: dict[str, Any] | None = None
    labels: list[_Label] | None = None
    frames: list[_Moment] = []  # where a per-image file of 2018 has its labels


class _Wrapper(msgspec.Struct):
    name: str | None = None  # with one, the file is a single frame
    frames: list[msgspec.Raw] = []


def read_scalabel(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        content = read_json(path, list[msgspec.Raw] | _Wrapper)
        if isinstance(content, _Wrapper):
            content = [read_json(path, msgspec.Raw)] if content.name else content.frames
        for number, record in enumerate(content, 1):
            yield _frame(decode_record(record, _Frame, "frame", number), path, notes)


def _frame(frame: _Frame, path: Path, notes: Notes) -> RawFrame:
    labels = frame.labels or [label for each in frame.frames for label in each.objects or []]
    boxes = []
    for label in labels:
        if box := label.box2d:  # its corners are inclusive
            (x1, x2), (y1, y2) = widened(box.x1, box.x2, 0, 1), widened(box.y1, box.y2, 0, 1)
            boxes.append(flagged(label.category, (x1, y1, x2, y2), label.attributes, label.score))
    notes.left_out["labels without a box, such as lanes"] += len(labels) - len(boxes)
    name, video = frame.name.strip(), frame.video
    return RawFrame(
        f"{video}/{name}" if video and "/" not in name else name,  # as tracking data is laid out
        path,
        boxes,
        image_attributes(frame.attributes),
        size=declared_size(frame.size.width, frame.size.height) if frame.size else None,
        video=video,
    )
