"""cleanlab's ObjectLab, with its own settings or tuned. It needs `pip install cleanlab`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np

from aldet.records.boxes import Floats
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
TEMPERATURES = (0.01, 0.1, 1.0)
WEIGHTS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)  # against that of `badloc`
ALPHAS = (0.5, 0.9)

Planting = tuple[Labels, dict[int, str]]


@dataclass(frozen=True)
class Knobs:
    """The defaults are cleanlab's. It has one threshold for `overlooked` and `swap`."""

    alpha: float = 0.9
    temperature: float = 0.1
    overlooked: float = 0.95
    swap: float = 0.95
    badloc: float = 0.5
    overlooked_weight: float = 1.0
    swap_weight: float = 1.0


class ObjectLab:
    """Its scores of some images in several plantings. An unspoilt image is scored only once."""

    def __init__(
        self, clean: Labels, plantings: list[Planting], found: Predictions, part: list[int]
    ) -> None:
        self.rank = import_module("cleanlab.object_detection.rank")
        versions = [(clean, image) for image in part]
        self.rows = np.tile(np.arange(len(part)), (len(plantings), 1))
        for rows, (labels, kinds) in zip(self.rows, plantings, strict=True):
            for place in np.flatnonzero(np.isin(part, list(kinds))):
                rows[place] = len(versions)
                versions.append((labels, part[place]))
        self.labels, self.predictions, self.counted = [], [], []
        table = np.column_stack([found.boxes, found.scores])
        for labels, image in versions:
            own, seen = (
                labels.image == image,
                (found.image == image) & (found.scores >= THRESHOLDS[0]),
            )
            by_class = np.empty(len(clean.class_names), object)
            for index in range(len(by_class)):
                by_class[index] = table[seen][found.classes[seen] == index]
            self.labels.append({"bboxes": labels.boxes[own], "labels": labels.classes[own]})
            self.predictions.append(by_class)
            self.counted.append(labels.counted[own])
        self._inputs, self._boxes = cache(self._prepare), cache(self._score_boxes)
        self._pooled = cache(self._pool)

    def suspicion(self, knobs: Knobs) -> Floats:
        """(plantings, images): minus the logarithm of its label quality, times a constant."""
        weights = {"overlooked": knobs.overlooked_weight, "swap": knobs.swap_weight, "badloc": 1}
        total = np.zeros(len(self.labels))
        for kind, weight in weights.items():
            total -= weight * self._pooled(
                kind, knobs.alpha, getattr(knobs, kind), knobs.temperature
            )
        return total[self.rows]

    def tuned(self, merit: Callable[[Floats], float]) -> Knobs:
        """The best that is found by trying all values of one or two settings at a time."""
        searches: list[dict[str, Any]] = [
            {"overlooked": THRESHOLDS, "overlooked_weight": WEIGHTS},
            {"swap": THRESHOLDS, "swap_weight": WEIGHTS},
            {"badloc": THRESHOLDS, "temperature": TEMPERATURES},
            {"overlooked_weight": WEIGHTS, "swap_weight": WEIGHTS},
            {"alpha": ALPHAS},
        ]
        best = Knobs()
        for search in searches * 3:
            changes = [dict(zip(search, each, strict=True)) for each in product(*search.values())]
            tries = [best, *(Knobs(**vars(best) | change) for change in changes)]
            best = max(tries, key=lambda knobs: merit(self.suspicion(knobs)))
        return best

    def _prepare(self, alpha: float) -> object:
        return self.rank._get_valid_inputs_for_compute_scores(alpha, self.labels, self.predictions)

    def _score_boxes(self, kind: str, alpha: float, threshold: float) -> list[Floats]:
        limit = {f"{'low' if kind == 'badloc' else 'high'}_probability_threshold": threshold}
        score = getattr(self.rank, f"compute_{kind}_box_scores")
        boxes: list[Floats] = score(alpha=alpha, auxiliary_inputs=self._inputs(alpha), **limit)
        if kind == "overlooked":
            return boxes
        # It knows no difficult boxes. As in aldet, they explain detections and are not doubted.
        return [each[counted] for each, counted in zip(boxes, self.counted, strict=True)]

    def _pool(self, kind: str, alpha: float, threshold: float, temperature: float) -> Floats:
        boxes = self._boxes(kind, alpha, threshold)
        pooled: Floats = self.rank.pool_box_scores_per_image(boxes, temperature=temperature)
        return np.asarray(np.log(pooled + 1e-100))
