"""The AP of Pascal VOC 2007: its own matching, and precision at 11 recalls."""

import numpy as np

from aldet.records.boxes import Floats, iou
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

THRESHOLDS = np.arange(50, 100, 5) / 100
RECALLS = np.linspace(0, 1, 11)  # as other implementations round them: 3 of 10 is just under 0.3


def voc_precision(labels: Labels, predictions: Predictions) -> Floats:
    """(10 IoU thresholds, 11 recalls, classes).

    A detection goes to the box that it overlaps most, even one that is taken: unlike in COCO,
    it gets no second choice. If that box is difficult, the detection is ignored.
    """
    p, order = predictions, np.argsort(-predictions.scores, kind="stable")
    closest, overlap = np.zeros(len(order), int), np.zeros(len(order))
    by_image = np.argsort(p.image, kind="stable")
    cuts = np.arange(1, len(labels.ids))
    for found, true in zip(
        np.split(by_image, np.searchsorted(p.image[by_image], cuts)),
        np.split(np.arange(len(labels.image)), np.searchsorted(labels.image, cuts)),
        strict=True,
    ):
        if len(true):
            same = p.classes[found, None] == labels.classes[true]
            overlaps = iou(p.boxes[found, None].astype(float), labels.boxes[true]) * same
            closest[found], overlap[found] = true[overlaps.argmax(axis=1)], overlaps.max(axis=1)

    closest, overlap, classes = closest[order], overlap[order], p.classes[order]
    boxes = np.bincount(labels.classes[labels.counted], minlength=len(labels.class_names))
    precision = np.zeros((len(THRESHOLDS), len(RECALLS), len(boxes)))
    for row, threshold in enumerate(THRESHOLDS):
        (hits,) = np.nonzero(overlap >= threshold)
        right, judged = np.zeros(len(order), bool), np.ones(len(order), bool)
        right[hits[np.unique(closest[hits], return_index=True)[1]]] = True  # each box's first
        judged[hits] = labels.counted[closest[hits]]
        for index in np.flatnonzero(boxes):
            found = np.cumsum(right[judged & (classes == index)])
            reached = found / boxes[index] >= RECALLS[:, None]
            precise = found / np.arange(1, len(found) + 1)
            precision[row, :, index] = (precise * reached).max(axis=1, initial=0)
    return precision
