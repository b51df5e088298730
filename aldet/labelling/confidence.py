"""Which of another detector's boxes count. Exports made for AP are mostly noise by number."""

import math

from aldet.datasets.raw import RawBox
from aldet.records.boxes import Floats, Ints

FLOOR = 0.05  # as for the built-in detectors
FAINT = 0.25  # below this, detectors do not usually show a box


def usable(box: RawBox) -> bool:
    x1, y1, x2, y2 = box.corners
    return (box.score or 0) >= FLOOR and x2 != x1 and y2 != y1


def worth_scoring(confidences: Floats) -> Ints:
    """Indices into one image's (N,) confidences, best first.

    A hundred faint boxes are not a hundred doubtful objects. So only as many of them count as
    their confidences above the floor add up to.
    """
    faint = [value - FLOOR for value in confidences.tolist() if value < FAINT]
    count = len(confidences) - len(faint) + math.ceil(sum(faint))
    return (-confidences).argsort(kind="stable")[:count]
