"""Measuring a cycle's model, and deciding whether the run goes on."""

import time
from dataclasses import replace

from aldet.detectors.model import Model
from aldet.detectors.predict import predict as predict_images
from aldet.evaluation.evaluate import evaluate as measure
from aldet.evaluation.matching import without_classes
from aldet.evaluation.resampling import resample
from aldet.records.files import save, save_arrays
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.records.results import Evaluation
from aldet.study.folder import Metrics, Stop, Study, say


def evaluate(study: Study, cycle: int) -> None:
    labelled = study.labelled(cycle)
    images, boxes = len(labelled.images), len(study.labels(cycle).boxes)
    if not labelled.added:
        save(study.metrics_file(cycle), Metrics(images, boxes, None, 0.0))
        save(study.stop_file(cycle), Stop("the run has ended"))
        save_arrays(study.predictions_file(cycle), {}, {})
        return

    split = study.settings.evaluate.split
    predictions, seconds = predict(study, cycle, split)
    predictions.save(study.predictions_file(cycle))
    began = time.perf_counter()
    result = _measure(study, split, predictions)
    overall, classes = resample(*judged(study, split, predictions), study.settings.evaluate.metric)
    result = replace(result, resampled=overall, resampled_classes=classes)
    forward, seconds = seconds / len(predictions.ids), seconds + time.perf_counter() - began
    save(study.metrics_file(cycle), Metrics(images, boxes, result, seconds, forward))
    say(cycle, f"{split} AP50 {result.overall.ap50:.3f} from {images:,} images, {boxes:,} boxes")

    reason = labelled.last or _target_reached(study, cycle)
    save(study.stop_file(cycle), Stop(reason))
    if reason:
        say(cycle, f"ends the run: {reason}")


def predict(study: Study, cycle: int, split: str) -> tuple[Predictions, float]:
    """A model's predictions on a split, and the seconds that they took."""
    step = "conclude" if split == "pool" else "evaluate"
    study.clear_other_scratch(step, cycle)
    scratch = study.scratch(step, cycle)
    return predict_images(Model.open(study.model_file(cycle)), study.images(split), scratch)


def judged(study: Study, split: str, predictions: Predictions) -> tuple[Labels, Predictions]:
    """A split's labels and the predictions, without the classes that the study skips."""
    labels = Labels.load(study.labels_file(split))
    return without_classes(labels, predictions, study.settings.evaluate.skip_classes)


def _measure(study: Study, split: str, predictions: Predictions) -> Evaluation:
    return measure(*judged(study, split, predictions), study.settings.evaluate.metric)


def _target_reached(study: Study, cycle: int) -> str | None:
    """Judged on the validation split: stopping on test AP would select on it."""
    if target := study.settings.stop.target_ap50:
        ap50 = _measure(study, "val", predict(study, cycle, "val")[0]).overall.ap50
        if ap50 >= target:
            return f"validation AP50 {ap50:.3f} reached the target of {target:g}"
    return None
