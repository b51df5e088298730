"""Cheap stand-ins for uncertainty, and the controls that count boxes."""

import numpy as np

from aldet.acquisition.pooled import CONFIDENT
from aldet.records.boxes import Floats
from aldet.records.evidence import Evidence

EDGE = 0.4  # Sobel's response to a step of a tenth of the grey scale


def edges(evidence: Evidence) -> Floats:
    """(P,) of 0 and 1: the pixels that lie on an edge. Their mean is the edge density."""
    from scipy.ndimage import sobel  # slow to import

    gradient = np.hypot(*(sobel(evidence.picture, axis) for axis in (0, 1)))
    on_edge: Floats = (gradient >= EDGE).ravel().astype(np.float32)
    return on_edge


def objects(evidence: Evidence) -> Floats:
    """(N,) of 0 and 1: the detections that are more likely right than wrong."""
    return (evidence.samples[0].scores >= CONFIDENT).astype(float)


def expected_boxes(evidence: Evidence) -> Floats:
    """(N,) confidences. Their sum is the predicted number of boxes to pay for."""
    return evidence.samples[0].scores


def spared_boxes(evidence: Evidence) -> Floats:
    return -expected_boxes(evidence)
