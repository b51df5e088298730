"""One COCO annotation, whether of a data set or of a list of results."""

from collections.abc import Callable
from typing import Any

import msgspec

from aldet.datasets.parsing import decode_record
from aldet.datasets.raw import Corners, Notes, RawBox, bounds, flagged, is_set, turned

_Outline = list[list[float]] | dict[str, Any] | None  # polygons, or a run-length mask


class Annotation(msgspec.Struct, gc=False):
    id: Any = None
    category_id: int | str | None = None
    category_name: str | None = None
    bbox: tuple[float, ...] | None = None
    poly: tuple[float, ...] = ()  # the corners of Ultralytics' rotated boxes
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    iscrowd: Any = None
    attributes: dict[str, Any] | None = None
    score: float | None = None


def read_boxes(
    records: list[msgspec.Raw], rows: list[int], name: Callable[[Annotation], str], notes: Notes
) -> list[RawBox]:
    """Those of `records` at `rows`. `name` gives an annotation's class."""
    boxes = []
    for row in rows:
        each = decode_record(records[row], Annotation, "annotation", row + 1)
        try:
            category, corners = name(each), _corners(each)
        except ValueError as error:
            which = f"at position {row + 1}" if each.id is None else f"with the id {each.id}"
            raise ValueError(f"the annotation {which}: {error}") from None
        if not corners:
            notes.left_out["annotations without a box"] += 1
            continue
        given = each.attributes
        if each.iscrowd and is_set(each.iscrowd):
            given = (given or {}) | {"crowd": True}
        boxes.append(flagged(category, corners, given, each.score))
    return boxes


def _corners(each: Annotation) -> Corners | None:
    if not each.bbox:
        points = each.poly or _outline(each)
        return bounds(points[0::2], points[1::2]) if points else None
    if len(each.bbox) != 4:
        raise ValueError("a bbox is x, y, width and height")
    x, y, width, height = each.bbox
    corners = (x, y, x + width, y + height)
    if width < 0 or height < 0:  # drawn backwards
        corners = bounds(corners[0::2], corners[1::2])
    # CVAT gives a rectangle as it was before turning. The box around an outline is final.
    rotation = each.attributes and each.attributes.get("rotation")
    if rotation and not msgspec.json.decode(each.segmentation):
        return turned(corners, msgspec.convert(rotation, float, strict=False))
    return corners


def _outline(each: Annotation) -> list[float]:
    outline = msgspec.json.decode(each.segmentation, type=_Outline, strict=False)
    return [value for part in outline for value in part] if isinstance(outline, list) else []
