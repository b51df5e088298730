"""Which detections count. By number, most of a detector's low-scoring boxes are noise."""

import math

from aldet.records.boxes import Floats, Ints
from aldet.records.evidence import LEAST_CONFIDENCE

FAINT = 0.25  # below this, detectors do not usually show a box


def worth_scoring(confidences: Floats) -> Ints:
    """Indices into one image's (N,) confidences, best first.

    A hundred faint boxes are not a hundred uncertain objects. So only as many of them count as
    their confidences above the floor add up to.
    """
    faint = [max(value - LEAST_CONFIDENCE, 0) for value in confidences.tolist() if value < FAINT]
    count = len(confidences) - len(faint) + math.ceil(sum(faint))
    return (-confidences).argsort(kind="stable")[:count]
