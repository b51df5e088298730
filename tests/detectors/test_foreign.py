"""What the families share that run another library's detector. No network runs here."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from aldet.datasets.raw import RawBox
from aldet.detectors.families import model_section
from aldet.detectors.foreign.examples import GREY, example
from aldet.detectors.foreign.head import UNUSED, Head, class_scores
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.training.job import TrainingJob
from tests.detectors.foreign import images_in
from tests.making import ROOT, labels_of

START = Checkpoint(
    classes=["car", "dog", "person", "truck"], config={"row_classes": [UNUSED, 0, 1, 2, 3]}
)
WANTED, MAPPING = ["cone", "pedestrian", "vehicle"], {"car": "vehicle", "truck": "vehicle"}


def test_a_sigmoid_head_keeps_the_known_rows_and_gains_an_improbable_one():
    head = Head.plan(START, WANTED, MAPPING, softmax=False)
    assert (head.kept, head.row_classes) == ([1, 3, 4], [2, 1, 2, 0])
    assert head.rows(np.arange(5.0)) == pytest.approx([1, 3, 4, np.log(0.01)])
    assert head.rows(np.arange(6.0)[:, None], extra_row=True).ravel().tolist() == [1, 3, 4, 0, 5]
    scores = class_scores(np.array([[0.2, 0.3, 0.6, 0.01]]), head.row_classes, softmax=False)
    assert scores.tolist() == [[0.01, 0.3, 0.6]]


def test_a_softmax_head_keeps_every_row():
    head = Head.plan(START, WANTED, MAPPING, softmax=True)
    assert head.row_classes == [UNUSED, 2, UNUSED, 1, 2, 0]
    bias = head.rows(np.arange(6.0), extra_row=True)
    assert bias == pytest.approx([0, 1, 2, 3, 4, 5 + np.log(0.01), 5])
    by_row = np.array([[0, 0.1, 0.5, 0.15, 0.2, 0.01]])
    assert class_scores(by_row, head.row_classes, True)[0] == pytest.approx([0.01, 0.15, 0.3])


def test_a_mistyped_class_of_the_model_is_refused():
    with pytest.raises(AldetError, match="Did you mean 'truck'"):
        Head.plan(START, WANTED, {"Car": "vehicle", "trukc": "vehicle"}, softmax=False)


def test_an_ignore_region_is_painted_over_but_for_the_objects_in_it(tmp_path):
    labels = labels_of([RawBox("b", (24, 16, 48, 32)), RawBox("a", (0, 0, 48, 64))])
    job = TrainingJob(images_in(tmp_path), replace(labels, crowd=np.array([False, True])), None)
    given = example(job, 0, np.zeros((32, 48, 3), np.uint8), [UNUSED, 1, 0, 1])
    expected = np.zeros((32, 48))
    expected[:, :24], expected[8:16, 12:24] = GREY, 0
    assert np.array_equal(given.pixels[..., 0], expected)
    assert given.boxes.tolist() == [[0.375, 0.375, 0.25, 0.25]] and given.rows.tolist() == [1]


def test_what_a_user_names_becomes_a_model_section(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/own").mkdir(parents=True)
    for name in ("models/own/config.json", "models/best.pt", "yolo11s.pt"):
        (tmp_path / name).touch()
    for given, detector, weights in [
        ("owner/model-1.5", "huggingface", "hub"),
        ("models/own", "huggingface", str(tmp_path / "models/own")),
        ("models/best.pt", "yolo", str(tmp_path / "models/best.pt")),
        ("yolo11s.pt", "yolo", str(tmp_path / "yolo11s.pt")),
        ("yolo11n.pt", "yolo", "hub"),
        ("yolo11n.yaml", "yolo", "none"),
    ]:
        section = model_section(given)
        assert (section["detector"], section["weights"]) == (detector, weights)
    for typo, message in [
        ("models/onw", "holds no onw"),
        ("./models/onw", "no model's file or folder"),
        ("modls/best.pt", "does not exist"),
        ("modls/model.safetensors", "no model's file or folder"),
    ]:
        with pytest.raises(AldetError, match=message):
            model_section(typo)


def test_the_table_of_detectors_imports_no_large_library():
    code = "import sys, aldet.detectors.families; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"torch", "transformers", "ultralytics"} & set(loaded)
