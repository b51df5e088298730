"""AP by pycocotools: slow, but what everybody trusts."""

import io
from contextlib import redirect_stdout

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from aldet.evaluation.matching import MAX_AREA, detection_limit, result_rows
from aldet.records.boxes import xywh
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions


def reference_ap(
    labels: Labels, predictions: Predictions, stock: bool = False
) -> tuple[float, float]:
    """AP50 and AP50:95. With `stock` settings it also goes through sizes and lower limits."""
    if not len(predictions.scores) or not labels.counted.any():
        return 0.0, 0.0  # pycocotools fails on these
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": i + 1} for i in range(len(labels.ids))],
        "categories": [{"id": i + 1} for i in range(len(labels.class_names))],
        "annotations": [
            {
                "id": row + 1,
                "image_id": int(labels.image[row]) + 1,
                "category_id": int(labels.classes[row]) + 1,
                "bbox": box,
                "area": 2 * MAX_AREA if labels.difficult[row] else 1,
                "iscrowd": int(labels.crowd[row]),
            }
            for row, box in enumerate(xywh(labels.boxes).tolist())
        ],
    }
    with redirect_stdout(io.StringIO()):
        truth.createIndex()
        matched = COCOeval(truth, truth.loadRes(result_rows(predictions)), "bbox")
        if not stock:
            matched.params.areaRng = [[0, MAX_AREA]]
            matched.params.maxDets = [detection_limit(labels, predictions)]
        matched.evaluate()
        matched.accumulate()
    precision = matched.eval["precision"][:, :, np.unique(labels.classes[labels.counted]), 0, -1]
    return float(precision[0].mean()), float(precision.mean())
