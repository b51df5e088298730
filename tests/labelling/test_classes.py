import json
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from aldet import api
from aldet.commands.cli.app import app
from aldet.datasets.raw import Notes
from aldet.records.errors import AldetError
from aldet.records.evidence import Evidence
from aldet.round.model_classes import ModelClasses
from tests.labelling.making import coco_file, names, pool_of
from tests.making import ROOT, detections_of, picture

DECLARED = {"traffic light": 7, "bus": 2, "car": 5}


@pytest.fixture
def given(tmp_path):
    """Many cars and a traffic light are labelled, and no bus."""
    picture(tmp_path / "old/old.jpg", seed=99)
    labelled = {"old.jpg": ["car"] * 60 + ["traffic light"]}
    found = {
        "0.jpg": [("Car", 0.5)] * 2,
        "1.jpg": [("fire hydrant", 0.5)] * 20,
        "2.jpg": [("BUS", 0.8)],
        "3.jpg": [("coach", 0.6)],
    }
    return {
        "pool": pool_of(tmp_path / "pool", *found),
        "labels": coco_file(tmp_path / "old/labels.json", labelled, DECLARED),
        "detections": coco_file(tmp_path / "found.json", found),
    }


def test_the_declared_list_is_counted_by_and_offered_everywhere(given, tmp_path):
    batch = api.select(**given, out=(out := tmp_path / "round"), images=2, min_confidence=0.5)
    assert (names(batch), batch.classes) == (["2.jpg", "0.jpg"], list(DECLARED))
    assert any("21 detections" in line and "fire hydrant" in line for line in batch.notes)
    categories = json.loads((out / "predictions.coco.json").read_text())["categories"]
    assert [(each["name"], each["id"]) for each in categories] == list(DECLARED.items())
    interface = ElementTree.parse(out / "label-studio-config.xml")
    assert [label.get("value") for label in interface.iter("Label")] == list(DECLARED)
    cvat = ElementTree.parse(out / "predictions.cvat.xml")
    assert [name.text for name in cvat.iter("name")] == list(DECLARED)
    assert [box.get("label") for box in cvat.iter("box")] == ["car", "car", "bus"]


def test_the_command_maps_a_class(given, tmp_path):
    options = [f"--{name}={path}" for name, path in given.items()]
    options += ["--class-map=coach=bus", "--images=1", "--min-confidence=0.5"]
    options += [f"--out={tmp_path}/round"]
    assert CliRunner().invoke(app, ["select", *options]).exit_code == 0
    (pick,) = json.loads((tmp_path / "round/batch.json").read_text())["picks"]
    assert (pick["image"], pick["boxes"][0][0]) == ("3.jpg", "bus")


@pytest.mark.parametrize(
    ("name", "class_map", "added", "reported"),
    [
        ("trafic light", {}, [], True),
        ("trafic light", {"trafic light": "traffic light"}, [], False),
        ("trafic light", {"trafic light": "trafic light"}, ["trafic light"], False),
        ("Car", {}, [], False),
        ("tram", {}, ["tram"], False),
    ],
)
def test_an_earlier_batch_declares_the_classes_and_a_typo_adds_none(
    given, tmp_path, name, class_map, added, reported
):
    api.select(**given, out=tmp_path / "round1", images=1)
    given["labels"] = coco_file(tmp_path / "export.json", {"2.jpg": [name]})
    batch = api.select(**given, out=tmp_path / "round2", images=1, class_map=class_map)
    assert [each.lower() for each in batch.classes] == [*DECLARED, *added]
    assert batch.class_ids["bus"] == 2
    assert any("typo for 'traffic light'" in line for line in batch.notes) == reported


def test_the_users_own_list_replaces_a_detectors(given, tmp_path):
    first = api.select(**given | {"labels": []}, out=tmp_path / "round1", images=1)
    assert "fire hydrant" in first.classes
    assert api.select(**given, out=tmp_path / "round2", images=1).classes == list(DECLARED)


def test_a_models_evidence_is_put_in_the_users_classes():
    notes = Notes()
    classes = ModelClasses.of(["Car", "dog", "van"], ["bus", "car"], {"van": "car"}, notes)
    found = detections_of((1, 0.9), (2, 0.75), (0, 0.5), classes=3)
    evidence = classes.evidence(Evidence((found,), spreads=np.arange(3)))
    assert evidence.samples[0].probabilities.tolist() == [[0.25, 0, 0.75], [0.5, 0, 0.5]]
    assert (evidence.samples[0].classes.tolist(), evidence.spreads.tolist()) == ([1, 1], [1, 2])
    assert notes.lines() == ["Left out: 1 classes of the model that the labels lack: dog"]
    with pytest.raises(AldetError, match="--class-map"):
        ModelClasses.of(["dog"], ["car"], {}, notes)


@pytest.mark.parametrize("strategy", ["gain", "bald"])
def test_a_saved_model_pre_labels_only_the_users_classes(given, tmp_path, strategy):
    given |= {"detections": None, "model": ROOT / "tests/stored/format1/model.safetensors"}
    out = tmp_path / "round"
    batch = api.select(**given, out=out, images=4, min_confidence=0, strategy=strategy)
    drawn = {box.category for pick in batch.picks for box in pick.boxes}
    assert drawn and drawn <= set(DECLARED)
    assert batch.classes == list(DECLARED)
