"""Matching predictions to true boxes, by hotcoco."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import hotcoco
import numpy as np

from aldet.records.boxes import Bools, Floats, xywh
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions

MAX_AREA = 1e10  # COCO ignores a true box beyond this, and any prediction that matches it
COCO_LIMIT = 100  # detections of a class in an image


def detection_limit(labels: Labels, predictions: Predictions) -> int:
    """COCO's, unless an image has more objects of a class: then every detection counts."""

    def most(of: Labels | Predictions) -> int:
        pairs = of.image * len(labels.class_names) + of.classes
        return int(np.unique(pairs, return_counts=True)[1].max(initial=0))

    return COCO_LIMIT if most(labels) <= COCO_LIMIT else max(COCO_LIMIT, most(predictions))


def matcher(
    labels: Labels, predictions: Predictions, limit: int
) -> Callable[[Bools], hotcoco.COCOeval]:
    """COCO's matching, given which true boxes to ignore. The predictions are loaded once."""
    if labels.ids != predictions.ids:
        raise ValueError("the labels and the predictions are of different images")
    found = _truth(labels, ~labels.counted).load_res(result_rows(predictions))

    def match(ignored: Bools) -> hotcoco.COCOeval:
        matched = hotcoco.COCOeval(_truth(labels, ignored), found, "bbox")
        # The small, medium and large ranges would quadruple the work, and nothing reads them.
        matched.params.area_rng, matched.params.area_rng_lbl = [[0, MAX_AREA]], ["all"]
        matched.params.max_dets = [limit]
        matched.evaluate()
        return matched

    return match


def curves(matched: hotcoco.COCOeval) -> tuple[Floats, Floats]:
    """Precision (10 IoU thresholds, 101 recalls, classes) and recall (10, classes)."""
    matched.accumulate()
    found: Any = matched.eval
    return found["precision"][..., 0, 0], found["recall"][..., 0, 0]


def _truth(labels: Labels, ignored: Bools) -> hotcoco.COCO:
    """Ids count from 1: an id of 0 would read as no match."""
    return hotcoco.COCO.from_arrays(
        [{"id": i} for i in range(1, len(labels.ids) + 1)],
        [{"id": i, "name": name} for i, name in enumerate(labels.class_names, 1)],
        labels.image + 1,
        labels.classes + 1,
        xywh(labels.boxes),
        area=np.where(ignored, 2 * MAX_AREA, 1.0),
        iscrowd=labels.crowd,
    )


def result_rows(predictions: Predictions) -> np.ndarray:
    """(N, 7) of image, x, y, width, height, score and class, as both COCO libraries load."""
    p = predictions
    return np.column_stack([p.image + 1, xywh(p.boxes.astype(float)), p.scores, p.classes + 1])


def without_classes(
    labels: Labels, predictions: Predictions, names: list[str]
) -> tuple[Labels, Predictions]:
    skipped = [labels.class_names.index(name) for name in names]
    p, kept = predictions, ~np.isin(predictions.classes, skipped)
    return labels.keep_boxes(~np.isin(labels.classes, skipped)), replace(
        p, image=p.image[kept], boxes=p.boxes[kept], classes=p.classes[kept], scores=p.scores[kept]
    )
