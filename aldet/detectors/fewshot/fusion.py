"""Merging the head's detections with the prior's."""

from dataclasses import replace

import numpy as np
import torch
from torchvision.ops import batched_nms

from aldet.records.boxes import Floats, iou
from aldet.records.evidence import Detections

SHARPEN = 3  # a power: DETR gives even its guesses a confidence near 1
SAME_OBJECT = 0.5  # the IoU from which a box of each is one object
REPEATED = 0.7  # and from which any two are: DETR sometimes repeats a box


def fuse(own: Detections, prior: Detections, trust: Floats) -> Detections:
    """Weighted box fusion (Solovyev et al. 2021): a box that both find gets both their votes."""
    assert own.probabilities is not None
    prior = prior[trust[prior.classes] > 0]
    votes = prior.scores**SHARPEN * trust[prior.classes]
    boxes, scores = own.boxes.copy(), own.scores * (1 - trust[own.classes])
    same = iou(prior.boxes[:, None], own.boxes) > SAME_OBJECT
    same &= prior.classes[:, None] == own.classes
    alone = np.ones(len(votes), bool)
    for index in np.flatnonzero(same.any(axis=1)):
        if same[index, match := same[index].argmax()]:  # the best that is not yet taken
            scores[match] += votes[index]
            share = votes[index] / max(scores[match], 1e-12)
            boxes[match] += share * (prior.boxes[index] - boxes[match])
            alone[index], same[:, match] = False, False

    classes = np.append(own.classes, prior.classes[alone])
    scores = np.append(scores, votes[alone]).astype(np.float32)
    others = np.pad(own.probabilities, [(0, int(alone.sum())), (0, 0)])
    fused = Detections(np.vstack([boxes, prior.boxes[alone]], dtype="f4"), classes, scores, others)
    kept = batched_nms(*map(torch.from_numpy, (fused.boxes, scores, classes)), REPEATED)
    return _with_own_scores(fused[kept.numpy()])


def _with_own_scores(found: Detections) -> Detections:
    """Distributions that agree with the fused scores. The other outcomes keep their ratios."""
    assert found.probabilities is not None
    scores = found.scores
    own, rest = (np.arange(len(scores)), found.classes + 1), found.probabilities.copy()
    rest[own] = 0
    rest[:, 0] += 1e-9  # for a box without any other opinion
    rest *= ((1 - scores) / rest.sum(axis=1))[:, None]
    rest[own] = scores
    return replace(found, probabilities=rest)
