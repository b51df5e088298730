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
COPY = "aldet_copy"  # in a task whose image was uploaded: the file, as in round1/images/a.jpg
OURS = "aldet_"  # how all such fields begin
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
    to_name: str = ""  # the image tag that it was drawn on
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
    parent_prediction: Any = None
    lead_time: Any = None  # seconds in the editor

    @property
    def is_label(self) -> bool:
        """The action Create Annotations From Predictions makes some that nobody has opened."""
        return not self.was_cancelled and not (self.parent_prediction and self.lead_time is None)


class _Task(msgspec.Struct):
    data: dict[str, Any]
    id: int | str | None = None
    annotations: list[_Annotation] | None = None


def is_label(annotation: dict[str, Any]) -> bool:
    """Whether a person submitted it."""
    return msgspec.convert(annotation | {"result": None}, _Annotation).is_label


def read_label_studio(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        content = read_json(path, list[msgspec.Raw] | dict[str, msgspec.Raw])
        records = content if isinstance(content, list) else [read_json(path, msgspec.Raw)]
        by_image: dict[str | int, tuple[str, dict[str, Any], _Annotation]] = {}
        for number, record in enumerate(records, 1):
            task = decode_record(record, _Task, "task", number)
            done = [each for each in task.annotations or [] if each.is_label]
            if not done:
                notes.left_out["tasks that were skipped or not submitted"] += 1
                continue
            notes.left_out["older annotations of the same task"] += len(done) - 1
            latest = max(reversed(done), key=lambda a: (a.ground_truth, a.updated_at or ""))
            which = f"the task at position {number}" if task.id is None else f"task {task.id}"
            image = str(task.data.get(DIGESTS) or "").partition(" ")[0] or number
            if image in by_image:  # a task that corrects an earlier one
                notes.left_out["earlier labels of images that were labelled again"] += 1
                if (latest.updated_at or "") < (by_image[image][2].updated_at or ""):
                    continue
            by_image[image] = which, task.data, latest
        submitted = [(which, data, each.result or []) for which, data, each in by_image.values()]
        tags = {each.to_name for _, _, results in submitted for each in results if each.is_shape}
        for which, data, results in submitted:
            try:
                yield from _frames(data, results, tags, path, notes)
            except ValueError as error:
                raise ValueError(f"{which} {error}") from None


def _frames(
    data: dict[str, Any], results: list[_Result], tags: set[str], path: Path, notes: Notes
) -> Iterator[RawFrame]:
    """A frame for each image of a task. `tags` are the image tags that any task has boxes on."""
    regions = {result.id for result in results if result.is_shape} - {None}
    rest = [result for result in results if not result.is_shape and result.id not in regions]
    choices = {r.from_name: ", ".join(r.value.choices) for r in rest if r.type == "choices"}
    notes.left_out["results that are not boxes, such as points"] += len(rest) - len(choices)
    urls = {key: _file_name(value) for key, value in data.items() if isinstance(value, str)}
    fields = [key for key in data if not key.startswith(OURS)]
    files = {key for key, url in urls.items() if stem(url) != url.rpartition("/")[2]}
    attributes = {key: data[key] for key in fields if key not in files}
    for key, tag in _image_tags([key for key in fields if key in files], urls, tags).items():
        shapes = [each for each in results if each.is_shape and tag in (None, each.to_name)]
        boxes = [_box(shape, results) for shape in shapes]
        notes.left_out["regions without a class"] += boxes.count(None)
        first = shapes[0] if shapes else _Result("")
        yield RawFrame(
            urls.get(POOL_NAME) or re.sub(r"^/data/upload/(.*/)?", "", urls[key]),
            path,
            [box for box in boxes if box],
            image_attributes(attributes | choices),
            size=declared_size(first.original_width, first.original_height),
            fractions=True,
            alias=urls.get(COPY) or urls[key],
            digests=tuple(urls.get(DIGESTS, "").split()),
        )


def _image_tags(keys: list[str], urls: dict[str, str], tags: set[str]) -> dict[str, str | None]:
    """The fields of `data` that were labelled, each with its tag, or None if it has all boxes."""
    if not keys:
        raise ValueError("names no image file in its data")
    if len(keys) > 1 and tags and tags <= set(keys):
        return {key: key for key in keys if key in tags}
    if len(tags) <= 1 and "image" in keys:  # the field that Label Studio's templates show
        return {"image": None}
    if len({stem(urls[key]) for key in keys}) == 1 and (len(keys) == 1 or len(tags) <= 1):
        return {keys[0]: None}
    raise ValueError(
        f"has the images {' and '.join(keys)}, and its boxes do not say which they are on. "
        "Name each Image tag after its field"
    )


def _file_name(url: str) -> str:
    if "/data/local-files/" in url:
        return parse_qs(urlsplit(url).query).get("d", [""])[0]
    return unquote(urlsplit(url).path) if re.match(r"\w+://|/data/upload/", url) else url


def _box(shape: _Result, results: list[_Result]) -> RawBox | None:
    """None for a region without a class."""
    values = [each.value for each in results if each is shape or (each.id and each.id == shape.id)]
    names = {name for v in values for name in (*v.rectanglelabels, *v.polygonlabels, *v.labels)}
    if not names:
        return None
    if len(names) > 1:
        raise ValueError(f"has a region with the classes {sorted(names)}, and needs exactly one")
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
    # One that was dragged past its first corner has a negative width or height.
    x1, y1, x2, y2 = turned(bounds(upright[0::2], upright[1::2]), v.rotation, upright[:2])
    return x1 / w / 100, y1 / h / 100, x2 / w / 100, y2 / h / 100
