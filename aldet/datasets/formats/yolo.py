"""YOLO data sets: with a data.yaml, with darknet's lists, or a bare folder of text files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aldet.datasets.formats.yolo_config import find_config, find_names
from aldet.datasets.formats.yolo_entries import entries_of
from aldet.datasets.formats.yolo_rows import (
    ROUNDING,
    RowFormat,
    first_rows,
    is_rotated_box,
    read_rows,
)
from aldet.datasets.raw import Notes, RawFrame
from aldet.records.errors import AldetError


def read_yolo(path: Path, notes: Notes) -> Iterator[RawFrame]:
    """`path` is a data.yaml, a folder, or one text file."""
    config, names = find_config(path), find_names(path)
    notes.declare(names)
    form = RowFormat(names, "pose" if config and config.keypoint_values else "polygon")
    entries = entries_of(path, notes)
    if not config and _could_be_poses(first_rows(file for _, file, _ in entries if file)):
        raise AldetError(
            f"The rows of {path} could be polygons, or boxes with keypoints. Give a data.yaml "
            "with `train` and `names`, and for keypoints with `kpt_shape` too."
        )
    for name, file, split in entries:
        if file is None:
            notes.assumed["listed images have no text file, which YOLO takes as no objects"] += 1
        boxes = read_rows(file, form, notes) if file else []
        yield RawFrame(name, file or path, boxes, split=split, fractions=True)


def _could_be_poses(rows: list[list[float]]) -> bool:
    """Whether each row is a box within the image, followed by equally many points in that box."""
    if len(set(map(len, rows))) != 1 or len(rows[0]) < 6 or all(map(is_rotated_box, rows)):
        return False
    table = np.array(rows)
    centre, half, rest = table[:, None, :2], table[:, None, 2:4] / 2, table[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all():
        return True  # each point with its visibility
    if rest.shape[1] % 2:
        return False
    points = rest.reshape(len(rows), -1, 2)
    in_image = (np.abs(centre - 0.5) + half <= 0.5 + ROUNDING).all(axis=2)
    in_box = (np.abs(points - centre) <= half + ROUNDING).all(axis=2)
    unlabelled = (points <= 0).all(axis=2)
    return bool((in_image & (in_box | unlabelled)).mean() > 0.75)  # a hand may stick out
