"""AP on single images, the paper's measure of how difficult each is."""

from dataclasses import replace

import numpy as np

from aldet.evaluation.matching import detection_limit, matcher
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

AT_ONCE = 2000  # images: matching a pool of 60,000 in one go takes gigabytes


def ap50_by_image(labels: Labels, predictions: Predictions) -> dict[str, float]:
    """The mean over the classes present in each image. Images without a box have none."""
    found: dict[str, float] = {}
    limit = detection_limit(labels, predictions)
    for start in range(0, len(labels.ids), AT_ONCE):
        some = labels.only(labels.ids[start : start + AT_ONCE])
        if some.counted.any():
            p, rows = predictions, predictions.image // AT_ONCE == start // AT_ONCE
            columns = p.image[rows] - start, p.boxes[rows], p.classes[rows], p.scores[rows]
            found |= _ap50_by_image(some, Predictions(some.ids, *columns), limit)
    return found


def _ap50_by_image(labels: Labels, predictions: Predictions, limit: int) -> dict[str, float]:
    # hotcoco pools an image's classes, so each pair of image and class stands in as an image.
    classes = len(labels.class_names)
    true_pairs = labels.image * classes + labels.classes
    found_pairs = predictions.image * classes + predictions.classes
    pairs, index = np.unique(np.concatenate([true_pairs, found_pairs]), return_inverse=True)
    ids, true_index = [str(pair) for pair in pairs], index[: len(true_pairs)]
    match = matcher(
        replace(labels, ids=ids, image=true_index),
        replace(predictions, ids=ids, image=index[len(true_pairs) :]),
        limit,
    )
    summary = match(~labels.counted).image_diagnostics(iou_thr=0.5)["img_summary"]
    present = np.unique(true_index[labels.counted])
    image = pairs[present] // classes
    sums = np.bincount(image, [summary[pair + 1]["ap"] for pair in present.tolist()])
    counts = np.bincount(image)
    return {labels.ids[i]: round(float(sums[i] / counts[i]), 4) for i in np.flatnonzero(counts)}
