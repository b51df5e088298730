"""From the odds of each doubt to one list, the worst first."""

import numpy as np

from aldet.audit.comparison import Comparison
from aldet.audit.doubts import DOUBTS
from aldet.audit.suspects import DOUBLED, NONE, Suspect
from aldet.datasets.raw import RawBox
from aldet.records.boxes import Ints
from aldet.records.labels import UNKNOWN, Labels
from aldet.records.predictions import Predictions

LEAST_LISTED = 0.01  # the score from which a doubt is a suspect


def rank_suspects(comparison: Comparison) -> list[Suspect]:
    labels, found, suspects = comparison.labels, comparison.found, []
    for kind, doubt in DOUBTS.items():
        every = doubt(comparison)
        doubts = every[np.flatnonzero(every.scores >= LEAST_LISTED)]
        if kind == DOUBLED:
            images, others = labels.image, label_boxes(labels, doubts.other)
        else:
            images, others = found.image, _detections(found, doubts.other, labels.class_names)
        suspects += [
            Suspect(labels.ids[image], score, kind, None if row == NONE else label, other)
            for image, score, row, label, other in zip(
                images[doubts.other].tolist(),
                doubts.scores.tolist(),
                doubts.label.tolist(),
                label_boxes(labels, doubts.label),
                others,
                strict=True,
            )
        ]
    return sorted(suspects, key=lambda each: -each.score)


def label_boxes(labels: Labels, rows: Ints) -> list[RawBox]:
    """With their flags."""
    unknown = np.full(len(labels.classes), UNKNOWN, np.int8)
    flags = [labels.flags.get(name, unknown)[rows] == 1 for name in ("occluded", "truncated")]
    columns = labels.classes[rows], labels.boxes[rows], labels.crowd[rows], labels.difficult[rows]
    return [
        RawBox(labels.class_names[index], tuple(corners), *marks)
        for index, corners, *marks in zip(*(c.tolist() for c in (*columns, *flags)), strict=True)
    ]


def _detections(found: Predictions, rows: Ints, names: list[str]) -> list[RawBox]:
    columns = (each[rows].tolist() for each in (found.classes, found.boxes, found.scores))
    return [
        RawBox(names[index], tuple(corners), score=score)
        for index, corners, score in zip(*columns, strict=True)
    ]
