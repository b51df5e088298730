"""Detections as files for other tools state them."""

import numpy as np

from aldet.datasets.raw import RawBox
from aldet.records.boxes import Floats
from aldet.records.evidence import Detections
from aldet.records.images import Image


def named_boxes(found: Detections, classes: list[str], image: Image) -> list[RawBox]:
    """Cut to the image: labelling tools refuse boxes that overhang it or have no area."""
    upright = np.sort(found.boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)  # if drawn backwards
    corners = upright.astype(float).clip(0, [image.width, image.height] * 2).round(2)
    rows = zip(found.classes.tolist(), corners.tolist(), found.scores.tolist(), strict=True)
    return [
        RawBox(classes[index], (x1, y1, x2, y2), score=round(score, 6))
        for index, (x1, y1, x2, y2), score in rows
        if x2 > x1 and y2 > y1
    ]


def confidences_of(boxes: list[RawBox]) -> Floats:
    return np.array([box.score for box in boxes], float)
