"""MegaDetector's output: its batch format, or the plain list that its newer command writes."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from aldet.datasets.parsing import decode_record, read_json, reading
from aldet.datasets.raw import Corners, Notes, RawBox, RawFrame, tidy


class _BatchDetection(msgspec.Struct, gc=False):
    category: str | int
    conf: float
    bbox: Corners  # x, y, width and height, in fractions of the image


class _ListDetection(msgspec.Struct, gc=False):
    category: str
    confidence: float
    bbox: Corners  # in pixels


class _BatchImage(msgspec.Struct):
    file: str
    detections: list[_BatchDetection] | None = None  # None where the detector failed


class _ListImage(msgspec.Struct):
    file: str
    detections: list[_ListDetection]


class _Batch(msgspec.Struct):
    images: list[msgspec.Raw]
    detection_categories: dict[str, str]


def read_megadetector(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        content = read_json(path, _Batch | list[msgspec.Raw])
        if isinstance(content, _Batch):
            yield from _of_batch(content, path, notes)
            return
        for number, record in enumerate(content, 1):
            image = decode_record(record, _ListImage, "image", number)
            boxes = [RawBox(tidy(d.category), d.bbox, score=d.confidence) for d in image.detections]
            yield RawFrame(image.file, path, boxes)


def _of_batch(batch: _Batch, path: Path, notes: Notes) -> Iterator[RawFrame]:
    names = {key: tidy(name) for key, name in batch.detection_categories.items()}
    notes.declare(names)
    for number, record in enumerate(batch.images, 1):
        image = decode_record(record, _BatchImage, "image", number)
        if image.detections is None:
            notes.left_out["images that MegaDetector failed on"] += 1
            continue
        boxes = []
        for each in image.detections:
            if not (name := names.get(str(each.category))):
                raise ValueError(f"{image.file} has the unlisted category {each.category}")
            x, y, width, height = each.bbox
            boxes.append(RawBox(name, (x, y, x + width, y + height), score=each.conf))
        yield RawFrame(image.file, path, boxes, fractions=True)
