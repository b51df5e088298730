"""Another detector's output on the labelled images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aldet.audit.comparison import LEAST_SCORE
from aldet.audit.labelled import Labelled
from aldet.datasets.conventions import check_convention
from aldet.datasets.detections import DetectionOptions, read_detections
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.table import corner_table
from aldet.records.errors import AldetError
from aldet.records.predictions import Predictions
from aldet.runtime.progress import track

CHECKED = 1000  # images, whose boxes show which convention the file has


def read_found(
    path: Path, labelled: Labelled, options: DetectionOptions, notes: Notes
) -> Predictions:
    frames, names = labelled.frames, labelled.labels.class_names
    place = {frame.path: index for index, frame in enumerate(frames) if frame.path}
    keyed = [(frame.key, frame.path) for frame in frames if frame.key and frame.path]
    coco_ids = dict(keyed)
    repeated = {key for key, image in keyed if coco_ids[key] != image}
    number = {name: index for index, name in enumerate(names)}
    columns = [[np.zeros((0, 4)), np.zeros(0, int), np.zeros(0)]] * len(frames)
    sample: list[RawFrame] = []
    read = read_detections(path, FileIndex(place), notes, labelled.rounds, options, coco_ids)
    for found in track(read, "reading detections", len(frames)):
        assert found.path
        if found.key == found.name and found.key in repeated:
            raise AldetError(f"The label files repeat the image ids of {path}. Audit one of them.")
        size = frames[place[found.path]].size
        assert size
        if found.size and found.size != size:
            raise found.fault(f"is {found.size} there, but the image is {size}. Rescale it.")
        boxes = [box for box in found.boxes if (box.score or 0) >= LEAST_SCORE]
        if len(sample) < CHECKED:
            sample.append(replace(found, boxes=boxes).sized(size))
        corners = (corner_table(boxes) * (size * 2 if found.fractions else 1)).clip(0, size * 2)
        classes = np.array([number[box.category] for box in boxes], int)
        scores = np.array([box.score for box in boxes], float)
        usable = (corners[:, 2:] > corners[:, :2]).all(axis=1)
        columns[place[found.path]] = [corners[usable], classes[usable], scores[usable]]
    check_convention(sample)
    blank = sum(not len(scores) for *_, scores in columns)
    notes.assumed["images have no detection, and were checked for doubled labels only"] += blank
    return Predictions.of_columns(labelled.labels.ids, columns)
