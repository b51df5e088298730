"""Detections as YOLO text, whose rows do not say what their numbers are."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from aldet.datasets.formats.yolo_config import Config
from aldet.datasets.formats.yolo_entries import entries_of
from aldet.datasets.formats.yolo_rows import (
    ROUNDING,
    RowFormat,
    first_rows,
    is_rotated_box,
    read_rows,
)
from aldet.datasets.raw import Notes, RawFrame, RowLayout
from aldet.records.errors import AldetError


def read_yolo_detections(
    path: Path,
    names: Mapping[int, str],
    config: Config | None,
    layout: RowLayout | None,
    notes: Notes,
) -> Iterator[RawFrame]:
    """`config` is the data.yaml that the detector was trained with, if there is one."""
    entries = entries_of(path, notes)
    if not layout:
        layout = _layout(first_rows(file for _, file, _ in entries if file), config, path)
        if layout == "box":
            notes.other_readings.extend([("rows", "confidence-second"), ("rows", "corners")])
    form = RowFormat(names, layout, True, config.keypoint_values if config else 0)
    for name, file, split in entries:
        boxes = read_rows(file, form, notes) if file else []
        yield RawFrame(name, file or path, boxes, split=split, fractions=True)


def _layout(rows: list[list[float]], config: Config | None, path: Path) -> RowLayout:
    long = [row for row in rows if len(row) > 6]
    if not long:
        _refuse_other_columns([row for row in rows if len(row) == 5], path)
        return "box"
    if config:
        return "pose" if config.keypoint_values else "polygon"
    # A pose model gives every object as many numbers, apart from a track id.
    lengths = [len(row) for row in long]
    if max(lengths) - min(lengths) > 1 or all(map(is_rotated_box, long)):
        return "polygon"
    raise AldetError(
        f"The rows of {path} could be polygons, or boxes with keypoints. "
        "Give --rows polygon or --rows pose."
    )


def _refuse_other_columns(rows: list[list[float]], path: Path) -> None:
    """Detectors keep nearly all their boxes within the image, if their columns are read right."""
    values = np.reshape(rows, (-1, 5))
    if not (np.abs(values) <= 1).all():
        return  # not fractions in any order, which reading the rows will report

    def outside(centre: np.ndarray, size: np.ndarray) -> int:
        beyond = (np.abs(centre - 0.5) + size / 2 > 0.5 + ROUNDING) | (size <= 0)
        return int(beyond.any(axis=1).sum())

    first, second = values[:, :2], values[:, 2:4]
    as_read = outside(first, second)
    others = {
        "confidence-second": outside(values[:, 1:3], values[:, 3:5]),
        "corners": outside((first + second) / 2, second - first),
    }
    for layout, count in others.items():
        if as_read > max(1, len(rows) / 10, 4 * count):
            raise AldetError(
                f"{as_read:,} of the first {len(rows):,} boxes of {path} leave their image if the "
                "columns are class, centre, size and confidence. They fit in another order. "
                f"Give --rows {layout}, or --rows box to keep this one."
            )
