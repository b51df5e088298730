"""How AP would vary with other test images: the Bayesian bootstrap (Rubin 1981).

A resample gives each image a random weight, so one matching serves them all, and no rare class
drops out. Every model on a split meets the same weights, which pairs their differences.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from aldet.evaluation.matching import detection_limit, matcher
from aldet.evaluation.voc_ap import RECALLS, THRESHOLDS
from aldet.records.boxes import Bools, Floats, Ints
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.records.results import Resampled

RESAMPLES = 100  # they give a standard error to within 7%, in 0.5 kB
AT_ONCE = 250  # images: hotcoco hands its matches over as Python lists, which are large


def resample(
    labels: Labels, predictions: Predictions, metric: str = "coco"
) -> tuple[Resampled | None, dict[str, Resampled]]:
    """AP under the fixed resamples: overall, and for each class that has a true box."""
    classes = weighted_ap(labels, predictions, image_weights(len(labels.ids)), metric)
    if not classes:
        return None, {}
    overall = _packed(np.mean(list(classes.values()), axis=0))
    return overall, {name: _packed(ap) for name, ap in classes.items()}


def image_weights(images: int) -> Floats:
    """(images, RESAMPLES). NumPy promises that RandomState's numbers never change."""
    return np.random.RandomState(0).standard_exponential((images, RESAMPLES))


def weighted_ap(
    labels: Labels, predictions: Predictions, weights: Floats, metric: str = "coco"
) -> dict[str, Floats]:
    """By class, AP (10 IoU thresholds, R) under (images, R) weights. 2 counts an image twice.

    With voc07, the recalls are VOC's and the matching stays COCO's: use its spread, not its level.
    """
    recalls = RECALLS if metric == "voc07" else np.linspace(0, 1, 101)
    right, wrong = outcomes(labels, predictions)
    order = np.lexsort((predictions.image, -predictions.scores))
    found = {}
    for index in np.unique(labels.classes[labels.counted]):
        boxes = weights[labels.image[labels.counted & (labels.classes == index)]].sum(axis=0)
        ranked = order[predictions.classes[order] == index]
        image = predictions.image[ranked]
        found[labels.class_names[index]] = np.array(
            [
                _ap(image, hits, misses, weights, np.outer(boxes, recalls))
                for hits, misses in zip(right[:, ranked], wrong[:, ranked], strict=True)
            ]
        )
    return found


def _packed(ap: Floats) -> Resampled:
    return Resampled.of(ap[0], ap.mean(axis=0))


def _ap(image: Ints, right: Bools, wrong: Bools, weights: Floats, wanted: Floats) -> Floats:
    """(R,) from one class's ranked detections. `wanted` (R, recalls) is in true boxes found."""
    hits = int(right.sum())
    # Precision peaks at the hits, so the false positives are summed by the hit that they precede.
    before = np.cumsum(right)[wrong]
    gaps = sparse.coo_array(
        (np.ones(len(before)), (before, image[wrong])), (hits + 1, len(weights))
    )
    true = weights[image[right]].T.cumsum(axis=1)  # (R, hits)
    false = (gaps @ weights)[:hits].T.cumsum(axis=1)
    precision = np.pad(true / (true + false), [(0, 0), (0, 1)])  # 0 at a recall never reached
    best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    # Sums of the same weights in another order differ in their last bits.
    first = [np.searchsorted(*each) for each in zip(true, wanted * (1 - 1e-12), strict=True)]
    return np.asarray(np.take_along_axis(best, np.array(first), axis=1).mean(axis=1))


def outcomes(labels: Labels, predictions: Predictions) -> tuple[Bools, Bools]:
    """Which detections are right, and which wrong: (10, N) each. An ignored one is neither."""
    matched = np.zeros((len(THRESHOLDS), len(predictions.scores)), bool)
    ignored = np.ones_like(matched)
    for rows, cells in _matches(labels, predictions):
        found = rows[np.concatenate([cell["dtIds"] for cell in cells]) - 1]
        matched[:, found] = np.hstack([cell["dtMatched"] for cell in cells])
        ignored[:, found] = np.hstack([cell["dtIgnore"] for cell in cells])
    return matched & ~ignored, ~matched & ~ignored


def _matches(labels: Labels, p: Predictions) -> Iterator[tuple[Ints, list[dict[str, Any]]]]:
    """For some images at a time: their detections' rows, and the matches by image and class."""
    limit = detection_limit(labels, p)
    for start in range(0, len(labels.ids), AT_ONCE):
        some = labels.only(labels.ids[start : start + AT_ONCE])
        rows = np.flatnonzero(p.image // AT_ONCE == start // AT_ONCE)
        if len(rows):
            columns = p.image[rows] - start, p.boxes[rows], p.classes[rows], p.scores[rows]
            matched = matcher(some, Predictions(some.ids, *columns), limit)(~some.counted)
            yield rows, [cell for cell in matched.eval_imgs if cell and cell["dtIds"]]
