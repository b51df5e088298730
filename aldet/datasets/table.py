"""From the frames that a reader gives to one clean table of labels."""

from collections import Counter
from dataclasses import replace

import numpy as np

from aldet.datasets.classes import ClassMap
from aldet.datasets.raw import RawFrame, stem
from aldet.records.images import Image
from aldet.records.labels import UNKNOWN, Labels

FLAGS = ("occluded", "truncated")


def tabulate(frames: list[RawFrame], classes: ClassMap, left_out: Counter[str]) -> Labels:
    number = {category: classes.names.index(name) for category, name in classes.target.items()}
    kept = [[box for box in frame.boxes if box.category in number] for frame in frames]
    boxes = [box for frame in kept for box in frame]
    left_out["boxes of classes outside data.classes"] += sum(
        len(frame.boxes) for frame in frames
    ) - len(boxes)
    flags = {name: [getattr(box, name) for box in boxes] for name in FLAGS}
    attributes = dict.fromkeys(name for frame in frames for name in frame.attributes)
    return Labels(
        ids=[stem(frame.name) if frame.path is None else frame.path.stem for frame in frames],
        class_names=classes.names,
        attributes={name: [frame.attributes.get(name) for frame in frames] for name in attributes},
        image=np.repeat(np.arange(len(frames)), np.array([len(frame) for frame in kept], int)),
        boxes=np.array([box.corners for box in boxes], float).reshape(-1, 4),
        classes=np.array([number[box.category] for box in boxes], np.int64),
        crowd=np.array([box.crowd or box.category in classes.ignored for box in boxes], bool),
        difficult=np.array([box.difficult for box in boxes], bool),
        flags={
            name: np.array([UNKNOWN if value is None else value for value in values], np.int8)
            for name, values in flags.items()
            if any(value is not None for value in values)
        },
    )


def clip(labels: Labels, images: list[Image], left_out: Counter[str]) -> Labels:
    """Cut boxes to their image, and drop those with no area: they make the box loss NaN."""
    limits = np.array([(image.width, image.height) * 2 for image in images]).reshape(-1, 4)
    boxes = labels.boxes.clip(0, limits[labels.image])
    usable = (boxes[:, 2:] - boxes[:, :2] > 0.01).all(axis=1)
    left_out["boxes that are inverted, empty or outside their image"] += int((~usable).sum())
    return replace(labels, boxes=boxes).keep_boxes(usable)
