"""Utilities: from one image's evidence to a value for each object or pixel.

Equation numbers are those of Schneegans et al. 2022.
"""

import numpy as np

from aldet.acquisition.pooled import CONFIDENT
from aldet.records.boxes import Floats, iou
from aldet.records.evidence import UNCERTAINTIES, Evidence


def _surprise(p: Floats) -> Floats:
    """-p ln p, which is 0 at p = 0."""
    terms: Floats = -p * np.log(np.maximum(p, np.finfo(p.dtype).tiny))
    return terms


def normalised_entropy(p: Floats) -> Floats:
    """Equation 1: (..., K) -> (...). K counts background, so it is at least 2."""
    values: Floats = _surprise(p).sum(axis=-1) / np.log(p.shape[-1])
    return values


def binary_entropy(p: Floats) -> Floats:
    """Equation 1 for the distribution (p, 1 - p), elementwise."""
    values: Floats = (_surprise(p) + _surprise(1 - p)) / float(np.log(2))
    return values


def binary_bald(p: Floats) -> Floats:
    """Equation 2 for T samples of the distribution (p, 1 - p): (T, ...) -> (...)."""
    values: Floats = binary_entropy(p.mean(axis=0)) - binary_entropy(p).mean(axis=0)
    return values.clip(min=0)


def entropy(evidence: Evidence) -> Floats:
    """(N,) for the detections of a single sample."""
    return normalised_entropy(evidence.samples[0].distributions)


def bald(evidence: Evidence) -> Floats:
    """Equation 2: (C,), the entropy of a cluster's mean less its members' mean entropy."""
    clusters = evidence.clusters
    total = normalised_entropy(clusters.mean(clusters.probabilities))
    return (total - clusters.mean(normalised_entropy(clusters.probabilities))).clip(min=0)


def eiou(evidence: Evidence) -> Floats:
    """Equations 3 and 4: (C,), one less the members' mean IoU with their mean box."""
    clusters = evidence.clusters
    centres = clusters.to_members(clusters.mean(clusters.boxes))
    return (1 - clusters.mean(iou(clusters.boxes, centres))).clip(min=0)


def objectness_entropy(evidence: Evidence) -> Floats:
    """(P,) for the pixels of a single sample's objectness maps."""
    return binary_entropy(evidence.pixels[0])


def objectness_bald(evidence: Evidence) -> Floats:
    """(P,), over the samples of each objectness pixel."""
    return binary_bald(evidence.pixels)


def consensus_entropy(evidence: Evidence) -> Floats:
    """(N,) for the detections of the averaged dropout samples or ensemble members."""
    assert evidence.consensus
    return normalised_entropy(evidence.consensus.distributions)


def spreads(evidence: Evidence, kinds: tuple[str, ...] = UNCERTAINTIES) -> Floats:
    """(N, 1 + kinds) of confidence and uncertainties: the confident detections, or the best."""
    assert evidence.spreads is not None
    columns = [UNCERTAINTIES.index(kind) for kind in kinds]
    rows = np.column_stack([evidence.samples[0].scores, evidence.spreads[:, columns]])
    return rows[: max(1, np.count_nonzero(rows[:, 0] >= CONFIDENT))]


def embedding(evidence: Evidence) -> Floats:
    """(D,)"""
    assert evidence.embedding is not None
    return evidence.embedding


def predicted_loss(evidence: Evidence) -> Floats:
    """(1,)"""
    return np.array([evidence.loss], float)
