"""What a round's detector saw. Later rounds compare it with the labels that come back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aldet.datasets.classes import class_map, match_classes
from aldet.datasets.raw import Notes, RawBox, RawFrame
from aldet.datasets.table import tabulate
from aldet.evaluation.resampling import outcomes
from aldet.records.boxes import Bools, Floats
from aldet.records.files import load
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

FILE, MODEL_FILE = "detector.json", "model.safetensors"
FROM_FILE = "detections"  # the kind of detector that --detections is
# DETR gives even its guesses a high confidence. This line, in logits, tones it down.
GUESSING_SLOPE, GUESSING_SHIFT = 0.8, -2.4


@dataclass(frozen=True)
class Sightings:
    """detector.json"""

    kind: str = ""  # detectors of one kind are taken to be alike from round to round
    guesses: bool = False  # whether it is as overconfident as DETR
    identity: str = ""  # of its weights
    on_hub: dict[str, Any] | None = None  # its settings, if the folder need not keep its weights
    classes: list[str] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)  # as in ModelClasses
    trained_on: list[str] = field(default_factory=list)  # the images' digests
    # By each image's digest. The rows are corners as fractions, confidence and class, best first.
    tables: dict[str, bytes] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)  # how crowded a sample of the pool looks
    mean_claimed: float = 0  # boxes in an image of that sample, at the detector's word

    @classmethod
    def of_batch(cls, folder: Path) -> Sightings:
        """Empty for a batch without a detector, or from before version 0.3."""
        return load(folder / FILE, cls) if (folder / FILE).is_file() else cls()

    def add(self, key: str, boxes: Sequence[RawBox], size: tuple[int, int]) -> None:
        rows = [(*box.corners, box.score, self.classes.index(box.category)) for box in boxes]
        table = np.array(rows, float).reshape(-1, 6) / [*size, *size, 1, 1]
        self.tables[key] = table.astype("<f4").tobytes()

    def table(self, key: str) -> Floats:
        """(n, 6)"""
        return np.frombuffer(self.tables[key], "<f4").reshape(-1, 6)

    def chances(self, confidences: Floats) -> Floats:
        """That each detection is right, as far as can be said before any label."""
        if not self.guesses:
            return confidences
        return sigmoid(GUESSING_SLOPE * logit(confidences) + GUESSING_SHIFT)

    def against(self, frames: Mapping[str, RawFrame]) -> tuple[Labels, Predictions]:
        """The labels of some images that it saw, and its detections in their pixels and classes."""
        listed = list(frames.values())
        used = sorted({box.category for frame in listed for box in frame.boxes})
        spelt = match_classes(self.classes, used, {})
        own = [spelt.get(name, name) for name in self.classes]
        labels = tabulate(listed, class_map("data", listed, own), Notes())
        number = np.array([labels.class_names.index(name) for name in own], int)
        columns = []
        for key, frame in frames.items():
            assert frame.size
            table = self.table(key)
            corners = table[:, :4] * np.array(frame.size * 2)
            columns.append([corners, number[table[:, 5].astype(int)], table[:, 4]])
        return labels, Predictions.of_columns(labels.ids, columns)

    def right(self, frames: Mapping[str, RawFrame]) -> Bools:
        """Whether each detection, image by image, has a label of its class at an IoU of a half."""
        if not frames:
            return np.zeros(0, bool)
        labels, predictions = self.against(frames)
        labels.difficult[:] = False  # somebody draws those too
        right: Bools = outcomes(labels, predictions)[0][0]
        return right


def logit(chances: Floats) -> Floats:
    within = np.clip(np.asarray(chances, float), 1e-4, 1 - 1e-4)
    return np.asarray(np.log(within / (1 - within)))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits)))
