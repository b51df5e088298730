"""Label Studio's JSON export. Only submitted annotations are labels: predictions never are."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from aldet.datasets.locate import stem
from aldet.datasets.parsing import decode_record, read_json, reading
from aldet.datasets.raw import (
    Corners,
    Notes,
    RawBox,
    RawFrame,
    bounds,
    declared_size,
    flagged,
    image_attributes,
    turned,
)

# In the tasks that we write: the image's path within the pool, and the digests of it and its copy.
POOL_NAME, DIGESTS = "aldet_image", "aldet_digests"
SHAPES = ("rectanglelabels", "rectangle", "polygonlabels", "polygon")


class _Value(msgspec.Struct):
    """Lengths are percentages of the image."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float = 0
    points: list[tuple[float, float]] = []
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    labels: list[str] = []
    choices: list[str] = []


class _Result(msgspec.Struct):
    type: str
    value: _Value = msgspec.field(default_factory=_Value)
    id: str | int | None = None  # the results about one region share it
    from_name: str = ""
    original_width: float | None = None
    original_height: float | None = None

    @property
    def is_shape(self) -> bool:
        return self.type in SHAPES or bool(self.value.rectanglelabels or self.value.polygonlabels)


class _Annotation(msgspec.Struct):
    result: list[_Result] | None = None
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None


def read_label_studio(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path, "a Label Studio export"):
        content = read_json(path, list[msgspec.Raw] | dict[str, msgspec.Raw])
        records = content if isinstance(content, list) else [read_json(path, msgspec.Raw)]
        for number, record in enumerate(records, 1):
            task = decode_record(record, _Task, "task", number)
            done = [each for each in task.annotations or [] if not each.was_cancelled]
            if not done:
                notes.left_out["tasks that were skipped or not submitted"] += 1
                continue
            notes.left_out["older annotations of the same task"] += len(done) - 1
            latest = max(reversed(done), key=lambda a: (a.ground_truth, a.updated_at or ""))
            try:
                yield _frame(task.data, latest.result or [], path, notes)
            except ValueError as error:
                raise ValueError(f"task {number} {error}") from None


def _frame(data: dict[str, Any], results: list[_Result], path: Path, notes: Notes) -> RawFrame:
    shapes = [result for result in results if result.is_shape]
    regions = {shape.id for shape in shapes} - {None}
    rest = [result for result in results if not result.is_shape and result.id not in regions]
    choices = {r.from_name: ", ".join(r.value.choices) for r in rest if r.type == "choices"}
    notes.left_out["results that are not boxes, such as points"] += len(rest) - len(choices)
    boxes = [
        _box(shape, [r for r in results if r is shape or (r.id and r.id == shape.id)])
        for shape in shapes
    ]
    urls = {key: _file_name(value) for key, value in data.items() if isinstance(value, str)}
    images = [key for key, name in urls.items() if stem(name) != name.rpartition("/")[2]]
    if not images:
        raise ValueError("names no image file in its data")
    url = urls["image" if "image" in images else images[0]]
    # Uploading puts a random prefix on the name.
    name = re.sub(r"^/data/upload/(.*/)?([0-9a-f]{8}-)?", "", url)
    return RawFrame(
        urls.get(POOL_NAME, name),
        path,
        boxes,
        image_attributes({k: v for k, v in data.items() if k not in (*images, DIGESTS)} | choices),
        size=declared_size(shapes[0].original_width, shapes[0].original_height) if shapes else None,
        fractions=True,
        alias=url,
        digests=tuple(urls.get(DIGESTS, "").split()),
    )


def _file_name(url: str) -> str:
    if "/data/local-files/" in url:
        return parse_qs(urlsplit(url).query).get("d", [""])[0]
    return unquote(urlsplit(url).path) if re.match(r"\w+://|/data/upload/", url) else url


def _box(shape: _Result, region: list[_Result]) -> RawBox:
    values = [result.value for result in region]
    names = {name for v in values for name in (*v.rectanglelabels, *v.polygonlabels, *v.labels)}
    if len(names) != 1:
        raise ValueError(f"has a region with {len(names)} classes, and needs exactly one")
    ticked = {choice: True for value in values for choice in value.choices}
    return flagged(names.pop(), _corners(shape), ticked)


def _corners(shape: _Result) -> Corners:
    """In fractions of the image."""
    v = shape.value
    if v.points:
        return bounds([x / 100 for x, _ in v.points], [y / 100 for _, y in v.points])
    if v.x is None or v.y is None or v.width is None or v.height is None:
        raise ValueError("has a rectangle without x, y, width and height")
    # A rectangle turns about its first corner, in pixels and so not in percentages.
    w, h = shape.original_width or 1, shape.original_height or 1
    upright = (v.x * w, v.y * h, (v.x + v.width) * w, (v.y + v.height) * h)
    x1, y1, x2, y2 = turned(upright, v.rotation, upright[:2])
    return x1 / w / 100, y1 / h / 100, x2 / w / 100, y2 / h / 100
