"""A data set in COCO's layout."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.classes import ClassList
from aldet.datasets.raw import SPLITS, Notes, RawFrame
from aldet.records.labels import UNKNOWN, Labels


def class_ids(classes: ClassList) -> dict[str, int]:
    """Classes without an id of their own get the next ones."""
    free = count(max(classes.ids.values(), default=0) + 1)
    return {n: classes.ids[n] if n in classes.ids else next(free) for n in classes.names}


def write_labels(
    folder: Path, frames: list[RawFrame], labels: Labels, ids: dict[str, int], notes: Notes
) -> None:
    """`frames` have their splits and their new names."""
    image_ids = _image_ids(frames, notes)
    videos: dict[str, int] = {}
    images: dict[str | None, list[dict[str, Any]]] = {split: [] for split in SPLITS}
    annotations: dict[str | None, list[dict[str, Any]]] = {split: [] for split in SPLITS}
    for frame, number in zip(frames, image_ids, strict=True):
        assert frame.size
        image: dict[str, Any] = {"id": number, "file_name": frame.name}
        image["width"], image["height"] = frame.size
        if frame.video:
            image["video_id"] = videos.setdefault(frame.video, len(videos) + 1)
        if frame.attributes:
            image["attributes"] = frame.attributes
        images[frame.split].append(image)
    for row, index in enumerate(labels.image.tolist()):
        owner = {"id": row + 1, "image_id": image_ids[index]}
        annotations[frames[index].split].append(owner | _annotation(labels, row, ids))
    (folder / "annotations").mkdir()
    for split in [split for split in SPLITS if images[split]]:
        content = {
            "info": {"description": "Labels merged by aldet export"},
            "licenses": [],
            "categories": [{"id": number, "name": name} for name, number in ids.items()],
            "images": images[split],
            "annotations": annotations[split],
        }
        (folder / f"annotations/instances_{split}.json").write_bytes(msgspec.json.encode(content))


def _image_ids(frames: list[RawFrame], notes: Notes) -> list[int]:
    """An image keeps its number, unless an earlier one of its split has it."""
    owners: dict[tuple[str | None, int], int] = {}
    for index, frame in enumerate(frames):
        if frame.key and re.fullmatch("[0-9]{1,18}", frame.key):
            owners.setdefault((frame.split, int(frame.key)), index)
    kept = {index: number for (_, number), index in owners.items()}
    lost = sum(frame.key is not None for frame in frames) - len(kept)
    notes.assumed["images have a new id, since theirs was taken or not a number"] = lost
    free = count(max(kept.values(), default=0) + 1)
    return [kept[index] if index in kept else next(free) for index in range(len(frames))]


def _annotation(labels: Labels, row: int, ids: dict[str, int]) -> dict[str, Any]:
    x1, y1, x2, y2 = labels.boxes[row].round(3).tolist()
    flags = {name: bool(each[row]) for name, each in labels.flags.items() if each[row] != UNKNOWN}
    if labels.difficult[row]:
        flags["difficult"] = True
    return {
        "category_id": ids[labels.class_names[labels.classes[row]]],
        "bbox": [x1, y1, round(x2 - x1, 3), round(y2 - y1, 3)],
        "area": round((x2 - x1) * (y2 - y1), 3),
        "iscrowd": int(labels.crowd[row]),
        "segmentation": [],
    } | ({"attributes": flags} if flags else {})
