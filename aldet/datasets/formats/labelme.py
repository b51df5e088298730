"""LabelMe: a JSON file for each image."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.locate import stem
from aldet.datasets.parsing import read_json, reading
from aldet.datasets.raw import Notes, RawFrame, bounds, declared_size, flagged, image_attributes

WITHOUT_AREA = ("point", "points", "line", "linestrip")

Point = tuple[float, float]


class _Shape(msgspec.Struct):
    label: str
    points: list[Point]
    shape_type: str | None = None  # old versions drew only polygons
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: float | None = None
    image_height: float | None = None
    flags: dict[str, Any] | None = None


def read_labelme(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        content = read_json(path, _File)
        objects: dict[object, list[_Shape]] = {}
        for number, shape in enumerate(content.shapes):
            if shape.shape_type in WITHOUT_AREA or len(shape.points) < 2:
                notes.left_out["shapes without an area, such as points"] += 1
                continue
            # Polygons of one class and group are the visible parts of one object.
            is_part = shape.group_id is not None and shape.shape_type in (None, "polygon")
            key = (shape.label, shape.group_id) if is_part else number
            objects.setdefault(key, []).append(shape)
        boxes = []
        for parts in objects.values():
            xs, ys = zip(*(point for part in parts for point in _extremes(part)), strict=True)
            boxes.append(flagged(parts[0].label, bounds(xs, ys), parts[0].flags))
    # As in VOC, the label file's own name comes first: renaming both files outdates imagePath.
    stated = content.image_path
    name = stated if stem(stated) == path.stem else f"{path.parent.name}/{path.stem}"
    size = declared_size(content.image_width, content.image_height)
    yield RawFrame(name, path, boxes, image_attributes(content.flags), size, alias=stated)


def _extremes(shape: _Shape) -> list[Point]:
    if shape.shape_type != "circle":
        return shape.points
    (x, y), radius = shape.points[0], math.dist(*shape.points[:2])
    return [(x - radius, y - radius), (x + radius, y + radius)]
