import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from aldet import api
from aldet.commands.cli.app import app
from aldet.detectors.families import FAMILIES
from aldet.labelling.batch import Batch
from aldet.labelling.models import ModelChoice
from aldet.labelling.named_classes import named_classes
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.files import load
from tests.labelling.fixed import Fixed
from tests.labelling.making import coco_file, names, pool_of
from tests.making import picture

THREE = ["car", "traffic light", "no"]


@pytest.fixture
def pool(tmp_path, monkeypatch):
    """The pretrained detector knows automobile, coach and dog."""
    monkeypatch.setitem(FAMILIES, "fixed", Fixed)
    monkeypatch.setattr(Fixed, "jobs", [], raising=False)
    monkeypatch.setattr(ModelChoice, "pretrained", "fixed:trained")
    return pool_of(tmp_path / "pool", *(f"{n}.jpg" for n in range(6)))


def select(pool, name, **given):
    return api.select(pool, pool.parent / name, **{"images": 2, "strategy": "random"} | given)


@pytest.mark.parametrize(
    ("name", "text", "numbered"),
    [
        ("classes.txt", "car\ntraffic light\nno", False),
        ("classes.txt", "\ufeffcar \r\n\r\ntraffic  light\r\nno\r\ncar\r\n", False),
        ("classes", "car, traffic light,no,\n", False),
        ("classes.txt", "# ours\ncar,\ntraffic light,\nno\n", False),
        ("classes.txt", "- car\n- traffic light\n- no\n", False),
        ("classes.txt", "['car', 'traffic light', 'no']", False),
        ("classes.json", json.dumps(THREE, indent=2), False),
        ("classes.csv", '\ufeffname\r\ncar\r\n"traffic light"\r\nno\r\n', False),
        ("classes.csv", "car;traffic light;no", False),
        ("classes.csv", "id,name\n0,car\n1,traffic light\n2,no\n", True),
        ("classes.txt", "0 car\n1 traffic light\n2 no\n", True),
        ("classes.txt", "0: car\n1: traffic light\n2: no\n", True),
        ("data.yaml", "\ufeffnc: 3\r\nnames: [car, traffic light, no]\r\n", True),
        ("data.yml", "train: gone\nnames:\n  0: car\n  2: no\n  1: traffic light\n", True),
    ],
)
def test_a_file_of_classes_is_read_however_it_was_saved(tmp_path, name, text, numbered):
    (tmp_path / name).write_bytes(text.encode())
    classes = named_classes(str(tmp_path / name))
    assert classes.names == THREE
    assert classes.ids == ({name: n for n, name in enumerate(THREE)} if numbered else {})


def test_names_are_split_at_commas_and_keep_their_numbers(tmp_path):
    assert named_classes(["car, traffic light", "no"]).names == THREE
    assert named_classes('"nut, hex",bike/moto,' + "x" * 300).names[:2] == ["nut, hex", "bike/moto"]
    (tmp_path / "coins.txt").write_text("1 euro\n50 cent\n")
    assert named_classes(tmp_path / "coins.txt").names == ["1 euro", "50 cent"]


@pytest.mark.parametrize(
    ("given", "content", "message"),
    [
        ("clases.txt", None, "There is no file clases.txt"),
        (" , ", None, "names no class"),
        ("car,Car", None, "both 'car' and 'Car'"),
        ("a.txt", b"\n", "names no class"),
        ("a.txt", "car".encode("utf-16"), "not UTF-8"),
        ("a.json", b'{"images": []}', "give it as --labels"),
        ("a.csv", b"id,name,colour\n0,car,red\n", "is a table"),
        ("a.csv", b"car,0\nbus,1\n", "is a table"),
    ],
)
def test_a_list_that_is_unclear_is_refused(tmp_path, monkeypatch, given, content, message):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / given).write_bytes(content)
    with pytest.raises(AldetError, match=message):
        named_classes(given)


def test_the_first_round_has_the_classes_and_pre_labels_of_those_known(pool, tmp_path):
    options = ["--classes=<cone>,car", "--images=2", "--strategy=random", f"--pool={pool}"]
    done = CliRunner().invoke(app, ["select", *options, f"--out={tmp_path}/1"])
    assert done.output.splitlines()[:2] == [
        "Pre-labels from the pretrained detector: car",
        "No pre-labels until some are labelled: <cone>",
    ]
    batch = load(tmp_path / "1/batch.json", Batch)
    assert batch.classes == batch.named_classes == ["<cone>", "car"]
    assert [[box.category for box in pick.boxes] for pick in batch.picks] == [["car"]] * 2
    for name in ("label-studio-config.xml", "predictions.cvat.xml"):
        assert "&lt;cone&gt;" in (tmp_path / "1" / name).read_text()
    categories = json.loads((tmp_path / "1/predictions.coco.json").read_text())["categories"]
    assert [each["name"] for each in categories] == batch.classes


def test_the_pretrained_detector_also_serves_strategies_and_budgets(pool):
    batch = select(
        pool,
        "1",
        classes="worker",
        class_map={"automobile": "worker"},
        images=None,
        boxes=3,
        strategy="entropy",
    )
    assert [pick.boxes[0].category for pick in batch.picks] == ["worker"] * 3
    batch = select(pool, "2", classes="cone")
    assert (batch.classes, batch.picks[0].boxes) == (["cone"], [])
    with pytest.raises(AldetError, match="It takes a detector"):
        select(pool, "3", classes="cone", strategy="entropy")


def test_later_rounds_keep_the_classes_and_their_ids_until_others_are_named(pool, tmp_path):
    (tmp_path / "data.yaml").write_text("names: [cone, car, dog]")
    first = select(pool, "1", classes=tmp_path / "data.yaml")
    export = coco_file(tmp_path / "1/export.json", {name: ["car"] for name in names(first)})
    second = select(pool, "2", labels=export, images=1, detector="fixed")
    assert second.class_ids == {"cone": 0, "car": 1, "dog": 2}
    assert Fixed.jobs[0][0].labels.class_names == second.classes == ["cone", "car", "dog"]
    assert select(pool, "3", labels=export, images=1, classes="bus", detector="fixed").classes == [
        "bus",
        "car",
    ]
    assert select(pool, "4", labels=export, images=1, detector="fixed").classes == ["bus", "car"]


def test_named_classes_follow_the_labels_own(pool, tmp_path, monkeypatch):
    trusting = replace(Checkpoint(), config={"trust": [0.5, 0, 1, 0]})
    monkeypatch.setattr(Fixed, "fit", lambda *_: trusting)
    picture(tmp_path / "old/old.jpg", seed=9)
    labels = coco_file(
        tmp_path / "old/train.json", {"old.jpg": ["car", "bus"]}, {"car": 7, "bus": 2}
    )
    batch = select(pool, "1", labels=labels, classes="dog,Bus,cone", detector="fixed")
    assert (batch.classes, batch.class_ids) == (["car", "bus", "dog", "cone"], {"car": 7, "bus": 2})
    assert "Pre-labels from the pretrained detector: dog" in batch.notes
    assert select(pool, "2", labels=labels, detector="fixed").classes == batch.classes


def test_notes_come_before_the_training(pool, tmp_path):
    (pool / "readme.txt").touch()
    labels, trained = coco_file(pool / "train.json", {"0.jpg": ["car", "bus"]}), {}

    def listen(line):
        trained[line] = bool(Fixed.jobs)

    batch = select(pool, "1", labels=labels, detector="fixed", on_note=listen)
    assert list(trained) == batch.notes
    assert list(trained.values()) == [False, True]


def test_predict_needs_only_classes(pool, tmp_path):
    found = api.predict(pool, tmp_path / "found.json", classes=["cone", "car"])
    assert (found.classes, found.boxes[0][0].category) == (["cone", "car"], "car")
    assert "Note: 1 classes are unknown to the model, and get no boxes: cone" in found.notes
