import sys
from importlib.util import find_spec, module_from_spec

import numpy as np
import pytest
from pytest import approx

from aldet.datasets.detections import DetectionOptions, read_detections
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import Notes, RawBox
from aldet.datasets.recognise import read_labels
from aldet.evaluation.evaluate import evaluate
from aldet.evaluation.files import evaluate_files
from tests.making import SHARED, labels_of, needs_real_data, predictions_of

BOX, FAR = (0, 0, 10, 10), (50, 50, 60, 60)


def test_eleven_points_with_a_difficult_object():
    labels = labels_of(
        [RawBox("a", BOX), RawBox("a", FAR), RawBox("a", (20, 0, 30, 9), difficult=True)]
    )
    found = predictions_of(
        labels,
        (0, 0, 0.95, 20, 0, 30, 9),  # ignored, however often
        (0, 0, 0.94, 20, 0, 30, 9),
        (0, 0, 0.9, *BOX),
        (0, 0, 0.8, *BOX),  # a duplicate
        (0, 0, 0.7, 50, 50, 60, 56),  # IoU 0.6
    )
    # Precision is 1 at the six recalls up to 0.5, and 2/3 at the other five.
    overall = evaluate(labels, found, "voc07").overall
    assert (overall.ap50, overall.ap75) == approx(((6 + 5 * 2 / 3) / 11, 6 / 11))
    assert evaluate(labels, predictions_of(labels), "voc07").overall.ap50 == 0


def test_a_detection_gets_no_second_choice():
    labels = labels_of([RawBox("a", BOX), RawBox("a", (1, 0, 11, 10))])
    found = predictions_of(labels, (0, 0, 0.9, *BOX), (0, 0, 0.8, *BOX))
    assert [evaluate(labels, found, m).overall.ap50 for m in ("coco", "voc07")] == approx(
        [1, 6 / 11]
    )


@needs_real_data
@pytest.mark.parametrize(("threshold", "field"), [(0.5, "ap50"), (0.75, "ap75")])
def test_voc100_agrees_with_mmeval(threshold, field, monkeypatch):
    for package in ("mmeval", "mmeval.metrics"):  # left unrun: other metrics fail on Python 3.14
        monkeypatch.setitem(sys.modules, package, module_from_spec(find_spec(package)))
    # Its OpenCV needs libGL.
    mmeval = pytest.importorskip("mmeval.metrics.voc_map", exc_type=ImportError)
    labels, detections = SHARED / "voc100/voc", SHARED / "voc100/detections.json"
    ours = evaluate_files(labels, detections, metric="voc07")[0].classes
    frames, names = read_labels(labels).frames, list(ours)
    found = read_detections(
        detections, FileIndex(f.path for f in frames), Notes(), [], DetectionOptions()
    )
    found = {frame.path: frame.boxes for frame in found}

    def columns(boxes, suffix=""):
        return {
            f"bboxes{suffix}": np.reshape([box.corners for box in boxes], (-1, 4)),
            f"labels{suffix}": np.array([names.index(box.category) for box in boxes], int),
        }

    metric = mmeval.VOCMeanAP(
        threshold, num_classes=20, eval_mode="11points", classwise=True, nproc=1
    )
    for frame in frames:
        boxes = found.get(frame.path, [])
        easy, hard = ([b for b in frame.boxes if b.difficult == flag] for flag in (False, True))
        scores = {"scores": np.array([box.score for box in boxes])}
        metric.add([columns(boxes) | scores], [columns(easy) | columns(hard, "_ignore")])
    theirs = [each["ap"].item() for each in metric.compute()["classwise_result"]]
    assert [getattr(ours[name], field) for name in names] == approx(theirs, abs=1e-6)
