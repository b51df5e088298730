"""From the frames that a reader gives to one clean table of labels."""

from collections import Counter
from dataclasses import replace

import numpy as np

from aldet.datasets.classes import ClassMap
from aldet.datasets.conventions import check_convention
from aldet.datasets.locate import stem
from aldet.datasets.raw import Notes, RawBox, RawFrame
from aldet.records.boxes import Floats
from aldet.records.labels import UNKNOWN, Labels

FLAGS = ("occluded", "truncated")
MOST_VALUES = 30  # beyond this an attribute is a name or a measurement, and not a condition


def image_ids(frames: list[RawFrame]) -> list[str]:
    """File names without extension, or with as many folders as it takes to tell them apart."""
    paths = [frame.path.as_posix() if frame.path else frame.name for frame in frames]
    ids, depth = [stem(path) for path in paths], 0
    while len(set(ids)) < len(set(paths)):
        depth += 1
        ids = ["/".join(path.split("/")[-depth:]) for path in paths]
    return ids


def corner_table(boxes: list[RawBox]) -> Floats:
    """(N, 4) with the top left corner first, even of a box that was drawn backwards."""
    points = np.array([box.corners for box in boxes], float).reshape(-1, 2, 2)
    return np.sort(points, axis=1).reshape(-1, 4)


def tabulate(frames: list[RawFrame], classes: ClassMap, notes: Notes, clip: bool = True) -> Labels:
    """Boxes are cut to their image, and those with no area go: they make the box loss NaN."""
    check_convention(frames)
    number = {category: classes.names.index(name) for category, name in classes.target.items()}
    kept = [[box for box in frame.boxes if box.category in number] for frame in frames]
    boxes = [box for frame in kept for box in frame]
    given = sum(len(frame.boxes) for frame in frames)
    notes.left_out["boxes of classes outside data.classes"] += given - len(boxes)
    flags = {name: [getattr(box, name) for box in boxes] for name in FLAGS}
    labels = Labels(
        ids=image_ids(frames),
        class_names=classes.names,
        attributes=_attributes(frames, notes),
        image=np.repeat(np.arange(len(frames)), np.array([len(frame) for frame in kept], int)),
        boxes=corner_table(boxes),
        classes=np.array([number[box.category] for box in boxes], np.int64),
        crowd=np.array([box.crowd or box.category in classes.ignored for box in boxes], bool),
        difficult=np.array([box.difficult for box in boxes], bool),
        flags={
            name: np.array([UNKNOWN if value is None else value for value in values], np.int8)
            for name, values in flags.items()
            if any(value is not None for value in values)
        },
    )
    if clip:
        limits = np.array([(frame.size or (np.inf, np.inf)) * 2 for frame in frames]).reshape(-1, 4)
        labels = replace(labels, boxes=labels.boxes.clip(0, limits[labels.image]))
    usable = (labels.boxes[:, 2:] - labels.boxes[:, :2]).min(axis=1) > 0.01
    notes.left_out["boxes that are empty or outside their image"] += int((~usable).sum())
    return labels.keep_boxes(usable)


def _attributes(frames: list[RawFrame], notes: Notes) -> dict[str, list[str | None]]:
    attributes = {}
    for name in Counter(name for frame in frames for name in frame.attributes):
        values = _one_spelling([frame.attributes.get(name) for frame in frames])
        if len(set(values) - {None}) > MOST_VALUES:
            notes.left_out[f"attribute with over {MOST_VALUES} values: {name}"] = 1
        else:  # the box histograms have these names already
            attributes[f"image {name}" if name in ("class", "size", *FLAGS) else name] = values
    return attributes


def _one_spelling(values: list[str | None]) -> list[str | None]:
    """Night and night are one condition, spelt as most images have it."""
    commonest: dict[str, str] = {}
    for value, _ in Counter(filter(None, values)).most_common():
        commonest.setdefault(value.casefold(), value)
    return [value and commonest[value.casefold()] for value in values]
