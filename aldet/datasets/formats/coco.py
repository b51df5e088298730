"""COCO: a whole data set, or the bare list of results that detectors write."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.parsing import decode_record, read_json, reading
from aldet.datasets.raw import (
    Notes,
    RawBox,
    RawFrame,
    bounds,
    declared_size,
    flagged,
    image_attributes,
    tidy,
)

NOT_ATTRIBUTES = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"}
NOT_ATTRIBUTES |= {"date_captured", "path", "url", "video_id", "frame_id"}
VIDEO_NAMES = ("video_name", "video")
VIDEO_IDS = ("video_id", "seq_id", "sequence_id")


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
    file_name: str | None = None  # Ultralytics adds it to results


class _Annotation(msgspec.Struct, gc=False):
    category_id: int | str
    category_name: str | None = None
    bbox: tuple[float, ...] | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    iscrowd: bool | None = None
    attributes: dict[str, Any] | None = None
    score: float | None = None


class _DataSet(msgspec.Struct):
    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw]
    categories: list[_Category]
    videos: list[dict[str, Any]] | None = None


def read_coco(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path, "a COCO file"):
        content = read_json(path, _DataSet | list[msgspec.Raw])
        whole = isinstance(content, _DataSet)
        records = content.annotations if whole else content
        rows: dict[str, list[int]] = defaultdict(list)
        for row, record in enumerate(records):
            rows[str(decode_record(record, _Owner, "annotation", row + 1).image_id)].append(row)
        # A bare list has no names of its own: `notes` may bring those of the labels.
        names = _names(content.categories) if whole else dict(notes.class_ids)
        notes.class_ids.update(names)

        def boxes(of: list[int]) -> list[RawBox]:
            found = [_box(records[row], row + 1, names, whole) for row in of]
            notes.left_out["annotations without a box"] += found.count(None)
            return [box for box in found if box]

        if not whole:
            for key, of in rows.items():
                name = decode_record(records[of[0]], _Owner, "annotation", of[0] + 1).file_name
                yield RawFrame(name or key, path, boxes(of), key=None if name else key)
            return
        notes.declared.extend(_declared(content.categories))
        videos = {
            str(v.get("id")): v.get("name") or v.get("file_name") for v in content.videos or []
        }
        seen = set()
        for number, record in enumerate(content.images, 1):
            image = decode_record(record, _Image, "image", number)
            if (key := str(image.id)) in seen:
                raise ValueError(f"two images have the id {key}")
            seen.add(key)
            fields = msgspec.json.decode(record)
            video = _video(fields, videos, path)
            yield _frame(image, fields, path, boxes(rows.pop(key, [])), video)
        for key, of in rows.items():
            raise ValueError(f"annotation {of[0] + 1} is of the image {key}, which is not listed")


def _names(categories: list[_Category]) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in categories:
        if names.setdefault(str(category.id), tidy(category.name)) != tidy(category.name):
            raise ValueError(f"two categories have the id {category.id}")
    return names


def _declared(categories: list[_Category]) -> list[tuple[str, int | None]]:
    """Roboflow lists the project itself first, as the parent of the real classes."""
    parents = {str(each.supercategory) for each in categories[1:]}
    if categories and categories[0].supercategory == "none" and parents == {categories[0].name}:
        categories = categories[1:]
    return [(tidy(c.name), int(c.id) if str(c.id).isdecimal() else None) for c in categories]


def _video(fields: dict[str, Any], videos: dict[str, Any], path: Path) -> str | None:
    for key in VIDEO_NAMES:
        if fields.get(key):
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


def _box(record: msgspec.Raw, number: int, names: dict[str, str], whole: bool) -> RawBox | None:
    each = decode_record(record, _Annotation, "annotation", number)
    key = str(each.category_id)
    if whole and key not in names:
        raise ValueError(f"annotation {number} is of the category {key}, which is not listed")
    if each.bbox:
        if len(each.bbox) != 4:
            raise ValueError(f"annotation {number}: a bbox is x, y, width and height")
        x, y, width, height = each.bbox
        corners = (x, y, x + width, y + height)
    else:
        outline = decode_record(each.segmentation, _Outline, "annotation", number)
        points = [v for part in outline for v in part] if isinstance(outline, list) else []
        if not points:
            return None
        corners = bounds(points[0::2], points[1::2])
    given = (each.attributes or {}) | {"crowd": True} if each.iscrowd else each.attributes
    name = names[key] if whole else each.category_name or names.get(key, key)
    return flagged(name, corners, given, each.score)


_Outline = list[list[float]] | dict[str, Any] | None  # polygons, or a run-length mask
