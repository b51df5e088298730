"""A COCO data set, with or without scores."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.formats.coco_boxes import Annotation, read_boxes
from aldet.datasets.parsing import decode_record, read_json, reading
from aldet.datasets.raw import (
    Notes,
    RawBox,
    RawFrame,
    declared_size,
    image_attributes,
    tidy,
)

NOT_ATTRIBUTES = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"}
NOT_ATTRIBUTES |= {"date_captured", "path", "url", "video_id", "frame_id"}
VIDEO_NAMES = ("video_name", "videoName", "video")
VIDEO_IDS = ("video_id", "vid_id", "seq_id", "sequence_id", "sequence", "clip_id")


class _Category(msgspec.Struct):
    id: int | str
    name: str
    supercategory: Any = None


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Owner(msgspec.Struct, gc=False):
    image_id: int | str


class _DataSet(msgspec.Struct):
    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw]
    categories: list[_Category]
    videos: list[dict[str, Any]] | None = None


def read_coco(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        content = read_json(path, _DataSet)
        rows: dict[str, list[int]] = defaultdict(list)
        for row, record in enumerate(content.annotations):
            rows[str(decode_record(record, _Owner, "annotation", row + 1).image_id)].append(row)
        names = _names(content.categories)
        notes.declare(_names(_without_project(content.categories)))
        videos = {
            str(v.get("id")): v.get("name") or v.get("file_name") for v in content.videos or []
        }

        def category(each: Annotation) -> str:
            if (key := str(each.category_id)) not in names:
                raise ValueError(f"its category {key} is not listed")
            return names[key]

        seen = set()
        for number, record in enumerate(content.images, 1):
            image = decode_record(record, _Image, "image", number)
            if (key := str(image.id)) in seen:
                raise ValueError(f"two images have the id {key}")
            seen.add(key)
            boxes = read_boxes(content.annotations, rows.pop(key, []), category, notes)
            fields = msgspec.json.decode(record)
            yield _frame(image, fields, path, boxes, _video(fields, videos, path))
        for key in rows:
            raise ValueError(f"it has annotations of the image {key}, which is not listed")


def _names(categories: list[_Category]) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in categories:
        if names.setdefault(str(category.id), tidy(category.name)) != tidy(category.name):
            raise ValueError(f"two categories have the id {category.id}")
    return names


def _without_project(categories: list[_Category]) -> list[_Category]:
    """Roboflow lists the project itself first, as the parent of the real classes."""
    parents = {str(each.supercategory) for each in categories[1:]}
    if categories and categories[0].supercategory == "none" and parents == {categories[0].name}:
        return categories[1:]
    return categories


def _video(fields: dict[str, Any], videos: dict[str, Any], path: Path) -> str | None:
    for key in VIDEO_NAMES:
        if fields.get(key) not in (None, ""):
            return str(fields[key])
    for key in VIDEO_IDS:
        if fields.get(key) not in (None, "", -1):
            # Each file may count its videos from 1.
            return str(videos.get(str(fields[key])) or f"{fields[key]} of {path}")
    extra = fields.get("extra")  # Roboflow's name for the photo before augmentation
    return str(extra["name"]) if isinstance(extra, dict) and extra.get("name") else None


def _frame(
    image: _Image, fields: dict[str, Any], path: Path, boxes: list[RawBox], video: str | None
) -> RawFrame:
    extra = {name: value for name, value in fields.items() if name not in NOT_ATTRIBUTES}
    nested = extra.get("attributes")
    return RawFrame(
        image.file_name.strip(),
        path,
        boxes,
        image_attributes(extra | (nested if isinstance(nested, dict) else {})),
        size=declared_size(image.width, image.height),
        key=str(image.id),
        video=video,
    )
