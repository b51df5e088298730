"""Noticing boxes that were written in another convention than their format's."""

import numpy as np

from aldet.datasets.raw import RawFrame
from aldet.records.boxes import Bools, Floats

SLACK = 2  # pixels, for rounding and inclusive corners
ENOUGH = 5  # impossible boxes: a few are just slips


def check_convention(frames: list[RawFrame]) -> None:
    """Refuse boxes that are impossible as read, if another reading makes them all possible."""
    owners = [frame for frame in frames for _ in frame.boxes]
    if not owners:
        return
    boxes = np.array([box.corners for frame in frames for box in frame.boxes])
    limits = np.array([frame.size or (np.inf, np.inf) for frame in owners])
    start, end = boxes[:, :2], boxes[:, 2:]
    if start.max() > 0 and boxes.max() <= SLACK and not any(frame.fractions for frame in frames):
        raise owners[0].fault(
            "and all other images have boxes within two pixels of the corner. Multiply fractions "
            "by the image's size: this format takes pixels."
        )
    drawn = (start != end).any(axis=1)  # [0, 0, 0, 0] stands for no box in some files
    # Boxes are drawn backwards now and then. With sizes in place of corners, most are.
    backwards = (end < start).any(axis=1)
    if backwards.mean() < 0.25:
        start, end = np.minimum(start, end), np.maximum(start, end)
    impossible = _impossible(start, end, limits) & drawn
    if impossible.sum() < min(ENOUGH, max(2, len(boxes) / 2)):
        return
    half = (end - start) / 2
    readings = {
        "corners were given in place of width and height": (start, end - start),
        "width and height were given in place of the far corner": (start, start + end),
        "the centre was given in place of the first corner": (start - half, end - half),
    }
    for mistake, reading in readings.items():
        if not (_impossible(*reading, limits) & drawn).any():
            first = int(impossible.argmax())
            raise owners[first].fault(
                f"has an impossible box with corners {boxes[first].round(1).tolist()}, one of "
                f"{impossible.sum():,}. All would fit if {mistake}. Convert the boxes, or if they "
                "were drawn backwards, put the lower coordinates first."
            )


def _impossible(start: Floats, end: Floats, limits: Floats) -> Bools:
    found: Bools = np.logical_or.reduce(
        (end < start) | (start < -SLACK) | (end > limits + SLACK), 1
    )
    return found
