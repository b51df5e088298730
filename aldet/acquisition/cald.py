"""CALD (Yu et al. 2022): consistency under four views, then a class mix unlike the labelled."""

import numpy as np

from aldet.acquisition.rounds import Order, PoolValues
from aldet.acquisition.utilities import normalised_entropy
from aldet.records.boxes import Floats, iou
from aldet.records.evidence import Detections, Evidence, View

BASE = 1.3  # the consistency at which a detection is taken to teach the most
SHORTLIST = 1.2  # times the batch


def consistency(evidence: Evidence) -> Floats:
    """(1 + classes,): the image's distance from BASE, and each class's highest confidence."""
    found = evidence.samples[0]
    highest = np.zeros(found.distributions.shape[1] - 1)
    np.maximum.at(highest, found.classes, found.scores)
    if not len(found.boxes):
        return np.append(0.0, highest)
    nearest = [np.abs(_agreement(found, view) - BASE).min() for view in evidence.views]
    return np.append(np.mean(nearest), highest)


def cald(values: PoolValues) -> Order:
    now, rows = values.round, np.stack(values.pool)
    shortlist = now.best(-rows[:, 0], round(SHORTLIST * now.count))
    labelled = _softmax(now.counts / max(len(now.labels), 1))
    unlike = jensen_shannon(_softmax(rows[shortlist, 1:]), labelled)
    return Order(shortlist[np.argsort(-unlike, kind="stable")], -rows[:, 0])


def jensen_shannon(p: Floats, q: Floats) -> Floats:
    """(..., K) -> (...), in nats."""
    gap = normalised_entropy((p + q) / 2) - (normalised_entropy(p) + normalised_entropy(q)) / 2
    divergence: Floats = gap * np.log(p.shape[-1])
    return divergence


def _agreement(found: Detections, view: View) -> Floats:
    """(N,) from 0 to 2: each detection with the view's that overlaps it most."""
    if not len(view.found.boxes):
        return np.zeros(len(found.boxes))
    overlap = iou(view.expected[:, None], view.found.boxes)
    match = overlap.argmax(axis=1)
    alike = 1 - jensen_shannon(found.distributions, view.found.distributions[match])
    confidence: Floats = (found.scores + view.found.scores[match]) / 2
    weighted: Floats = alike * confidence
    agreement: Floats = overlap.max(axis=1) + weighted
    return agreement


def _softmax(x: Floats) -> Floats:
    """With a last column of nothing, since entropy needs two outcomes."""
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    shares = powers / powers.sum(axis=-1, keepdims=True)
    return np.concatenate([shares, np.zeros_like(shares[..., :1])], axis=-1)
