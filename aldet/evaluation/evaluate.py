"""AP overall, by class and by attribute, and the six errors of TIDE (Bolya et al. 2020)."""

from collections.abc import Callable

import hotcoco
import numpy as np

from aldet.evaluation.matching import curves, detection_limit, matcher
from aldet.evaluation.voc_ap import voc_precision
from aldet.records.boxes import Bools, Floats
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.records.results import Evaluation, Precision

FALSE_POSITIVES = {"CLS": "Cls", "LOC": "Loc", "BOTH": "Both", "DUP": "Dupe", "BKG": "Bkg"}
ERRORS = FALSE_POSITIVES | {"MISS": "Miss"}  # the paper's name -> hotcoco's


def evaluate(labels: Labels, predictions: Predictions, metric: str = "coco") -> Evaluation:
    """Means are over the classes that have a true box. Slices and errors always follow COCO."""
    match = matcher(labels, predictions, detection_limit(labels, predictions))
    matched = match(~labels.counted)
    precision, recall = curves(matched)
    if metric == "voc07":
        precision = voc_precision(labels, predictions)
    boxes = np.bincount(labels.classes[labels.counted], minlength=len(labels.class_names))
    tide = matched.tide_errors(pos_thr=0.5, bg_thr=0.1)
    found = round(float(recall[0] @ boxes))
    return Evaluation(
        overall=_mean(precision[..., boxes > 0], int(boxes.sum())),
        classes={
            name: _mean(precision[..., i], int(boxes[i]))
            for i, name in enumerate(labels.class_names)
            if boxes[i]
        },
        slices=_image_slices(labels, matched) | _box_slices(labels, match),
        shares=_shares(found, int(boxes.sum()), tide["counts"]),
        dap={name: tide["delta_ap"][key] for name, key in ERRORS.items()},
    )


def _mean(precision: Floats, boxes: int) -> Precision:
    if not boxes:
        return Precision(0.0, 0.0, 0, 0.0)
    return Precision(
        float(precision[0].mean()), float(precision.mean()), boxes, float(precision[5].mean())
    )


def _shares(found: int, boxes: int, counts: dict[str, int]) -> dict[str, float]:
    """A prediction that an ignore region absorbs is neither right nor wrong, and not counted."""
    outcomes = {"TPpred": found} | {name: counts[key] for name, key in FALSE_POSITIVES.items()}
    predictions, recall = max(sum(outcomes.values()), 1), found / max(boxes, 1)
    return {"TPgt": recall, "FN": 1 - recall} | {k: n / predictions for k, n in outcomes.items()}


def _image_slices(labels: Labels, matched: hotcoco.COCOeval) -> dict[str, dict[str, Precision]]:
    boxes = np.bincount(labels.image[labels.counted], minlength=len(labels.ids))
    slices = {}
    for attribute, values in labels.attributes.items():
        column = np.array(values, object)
        members = {v: np.flatnonzero(column == v) for v in sorted(set(filter(None, values)))}
        members = {value: images for value, images in members.items() if boxes[images].any()}
        # Numbered, since hotcoco keeps names such as _overall for itself.
        scores = matched.slice_by(
            {str(i): (m + 1).tolist() for i, m in enumerate(members.values())}
        )
        slices[attribute] = {
            value: Precision(of["AP50"], of["AP"], int(boxes[images].sum()), of["AP75"])
            for i, (value, images) in enumerate(members.items())
            for of in [scores[str(i)]]
        }
    return slices


def _box_slices(
    labels: Labels, match: Callable[[Bools], hotcoco.COCOeval]
) -> dict[str, dict[str, Precision]]:
    """As COCO does for sizes: the other boxes are ignored, and false positives all count."""

    def among(wanted: Bools) -> Precision:
        precision, _ = curves(match(~wanted))
        return _mean(precision[..., np.unique(labels.classes[wanted])], int(wanted.sum()))

    return {
        flag: {
            name: among(wanted)
            for value, name in enumerate(["no", "yes"])
            if (wanted := labels.counted & (values == value)).any()
        }
        for flag, values in labels.flags.items()
    }
