"""CVAT's XML for images."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from aldet.datasets.parsing import read_xml, reading
from aldet.datasets.raw import (
    Corners,
    Notes,
    RawFrame,
    bounds,
    declared_size,
    flagged,
    image_attributes,
    split_named,
    tidy,
    turned,
)
from aldet.records.errors import AldetError


def read_cvat(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        root = read_xml(path)
        if root.find("track") is not None:
            raise AldetError(f"{path} holds video tracks. Export it as “CVAT for images 1.1”.")
        labels = [label for label in root.findall("meta/*/labels/label") if _has_area(label)]
        notes.declared.extend((tidy(label.findtext("name", "")), None) for label in labels)
        videos = _videos(root, path)
        for number, image in enumerate(root.findall("image"), 1):
            which = image.get("name") or f"the image at position {number}"
            try:
                yield _frame(image, path, notes, videos.get(image.get("task_id")))
            except KeyError as error:
                raise ValueError(f"{which} or a shape in it has no {error}") from None
            except ValueError as error:
                raise ValueError(f"{which}: {error}") from None


def _has_area(label: Element) -> bool:
    return label.findtext("type") not in ("tag", "points", "polyline", "skeleton")


def _videos(root: Element, path: Path) -> dict[str | None, str]:
    """By task id. Images state none if the file is of one task or job."""
    videos: dict[str | None, str] = {}
    single = [*root.findall("meta/task"), *root.findall("meta/job")]
    for task in [*single, *root.findall("meta/project/tasks/task")]:
        if task.findtext("mode") == "interpolation":  # CVAT's word for a task made from a video
            name = task.findtext("source") or f"{task.findtext('id')} of {path}"
            videos[task.findtext("id")] = name
            if task in single:
                videos[None] = name
    return videos


def _frame(image: Element, path: Path, notes: Notes, video: str | None) -> RawFrame:
    boxes = []
    tags: dict[str, str] = {}
    for shape in image:
        given = {each.get("name", ""): each.text or "" for each in shape.findall("attribute")}
        if shape.tag == "tag":
            tags |= given or {shape.attrib["label"]: "yes"}
        elif corners := _corners(shape):
            score = float(given["confidence"]) if given.get("confidence", "").strip() else None
            boxes.append(flagged(shape.attrib["label"], corners, shape.attrib | given, score))
        else:
            notes.left_out["shapes without an area, such as points"] += 1
    return RawFrame(
        image.attrib["name"].strip(),
        path,
        boxes,
        image_attributes(tags),
        size=declared_size(float(image.get("width") or 0), float(image.get("height") or 0)),
        split=split_named(image.get("subset", "")),
        video=video,
    )


def _corners(shape: Element) -> Corners | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    rotation = float(shape.get("rotation", 0))
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
            x1, y1, x2, y2 = bounds((x1, x2), (y1, y2))
        case "ellipse":
            x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
            cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
            half_x, half_y = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
            return x - half_x, y - half_y, x + half_x, y + half_y
        case "mask":
            x1, y1, width, height = numbers("left", "top", "width", "height")
            x2, y2 = x1 + width, y1 + height
        case "polygon":
            points = [float(v) for v in shape.attrib["points"].replace(";", ",").split(",")]
            return bounds(points[0::2], points[1::2])
        case _:
            return None
    return turned((x1, y1, x2, y2), rotation)
