"""A detector's boxes on many images, as one table."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aldet.records.boxes import Floats, Ints
from aldet.records.evidence import Detections
from aldet.records.files import load_arrays, save_arrays


@dataclass(frozen=True)
class _Header:
    ids: list[str]


@dataclass(frozen=True)
class Predictions:
    ids: list[str]  # (M,)
    image: Ints  # (N,), an index into `ids`
    boxes: Floats  # (N, 4)
    classes: Ints  # (N,)
    scores: Floats  # (N,)

    @classmethod
    def collect(cls, ids: list[str], detections: Iterable[Detections]) -> Predictions:
        return cls.of_columns(ids, [[each.boxes, each.classes, each.scores] for each in detections])

    @classmethod
    def of_columns(cls, ids: list[str], found: list[list[Any]]) -> Predictions:
        """From each image's boxes, classes and scores."""
        boxes, classes, scores = (np.concatenate(column) for column in zip(*found, strict=True))
        image = np.repeat(np.arange(len(ids)), [len(row[0]) for row in found])
        return cls(ids, image, boxes, classes, scores)

    def save(self, path: Path) -> None:
        columns = ("image", "boxes", "classes", "scores")
        save_arrays(path, _Header(self.ids), {name: getattr(self, name) for name in columns})

    @classmethod
    def load(cls, path: Path) -> Predictions:
        header, arrays = load_arrays(path, _Header)
        return cls(header.ids, **arrays)
