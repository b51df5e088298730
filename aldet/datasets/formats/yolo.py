"""YOLO data sets: with a data.yaml, with darknet's lists, or a bare folder of text files."""

from collections.abc import Iterator
from pathlib import Path

from aldet.datasets.formats.yolo_config import find_config, find_names
from aldet.datasets.formats.yolo_entries import entries_of
from aldet.datasets.formats.yolo_rows import RowFormat, read_rows
from aldet.datasets.raw import Notes, RawFrame


def read_yolo(path: Path, notes: Notes) -> Iterator[RawFrame]:
    """`path` is a data.yaml, a folder, or one text file."""
    config, names = find_config(path), find_names(path)
    notes.declare(names)
    form = RowFormat(names, "pose" if config and config.keypoint_values else "polygon")
    for name, file, split in entries_of(path, notes):
        if file is None:
            notes.assumed["listed images have no text file, which YOLO takes as no objects"] += 1
        boxes = read_rows(file, form, notes) if file else []
        yield RawFrame(name, file or path, boxes, split=split, fractions=True)
