import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from aldet import api
from aldet.audit.api import audit
from aldet.commands.cli.app import app
from aldet.datasets.recognise import read_labels
from aldet.detectors.families import FAMILIES
from aldet.records.errors import AldetError
from tests.labelling.fixed import Fixed
from tests.labelling.making import coco_file, pool_of
from tests.making import picture
from tests.writers import put

CLASSES = {"car": 7, "bus": 2}
GOOD = {name: ["car"] for name in ("ant.jpg", "bee.jpg", "cat.jpg", "day/dog.jpg")}
GIVEN = GOOD | {"=empty.jpg": [], "twice.jpg": ["car", "car"], "wrong.tif": ["bus"]}
ERRORS = {"=empty.jpg": "missing", "twice.jpg": "doubled", "wrong.tif": "wrong class"}


@pytest.fixture
def labels(tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "fixed", Fixed)
    monkeypatch.setattr(Fixed, "jobs", [], raising=False)
    monkeypatch.chdir(tmp_path)
    pool_of(tmp_path / "data/images", *GIVEN)
    return coco_file(tmp_path / "data/labels.json", GIVEN, CLASSES)


@pytest.fixture
def found(tmp_path):
    row = {"category_id": 7, "bbox": [8, 4, 20, 16], "score": 0.95}
    return put(tmp_path / "found.json", [row | {"image_id": n} for n in range(len(GIVEN))])


def kinds(done):
    return {each.image: each.kind for each in done.suspects}


def test_the_command_lists_draws_and_hands_out_the_worst(labels, found, tmp_path):
    arguments = ["audit", str(labels), f"--detections={found}", "--out=audit", "--images=2"]
    assert "Listed 3 suspects" in CliRunner().invoke(app, arguments).output
    table = pd.read_csv("audit/suspects.csv")
    assert dict(zip(table.image.str.lstrip("'"), table.kind, strict=True)) == ERRORS
    assert "'=empty.jpg" in set(table.image) and table.score.is_monotonic_decreasing
    assert table.loc[0, ["x1", "y1", "x2", "y2"]].tolist() == [8, 4, 28, 20]
    tasks = json.loads((tmp_path / "audit/label-studio-tasks.json").read_text())
    assert [task["data"]["aldet_image"] for task in tasks] == list(table.image[:2].str.lstrip("'"))
    assert (tmp_path / "audit/suspects-1.jpg").is_file()


def test_a_class_that_is_spelt_in_two_ways_is_one(labels, found, tmp_path):
    later = coco_file(tmp_path / "data/later.json", {"ant.jpg": ["Car"]})
    assert kinds(audit([labels, later], "audit", detections=found)) == ERRORS


def test_no_model_is_asked_about_an_image_or_a_copy_that_it_learnt(labels, tmp_path, monkeypatch):
    shutil.copy(tmp_path / "data/images/ant.jpg", tmp_path / "data/images/zebra.jpg")
    coco_file(labels, GIVEN | {"zebra.jpg": ["car"]}, CLASSES)
    asked, evidence = [], Fixed.evidence

    def spy(self, images, request):
        learnt = {image.digest for image in Fixed.jobs[-1][0].images.images}
        assert not learnt & {image.digest for image in images.images}
        asked.extend(images.ids)
        return evidence(self, images, request)

    monkeypatch.setattr(Fixed, "evidence", spy)
    done = audit(labels, "audit", detector="fixed", folds=3)
    assert (kinds(done), len(Fixed.jobs)) == (ERRORS, 3)
    assert sorted(asked) == sorted([*GIVEN, "zebra.jpg"])
    assert (
        audit(labels, "again", detections="audit/predictions.coco.json").suspects == done.suspects
    )


def test_an_interrupted_audit_trains_only_what_is_left(labels, tmp_path, monkeypatch, capsys):
    fit = Fixed.fit

    def once(self, start, job):
        if len(Fixed.jobs) == 1:
            raise KeyboardInterrupt
        return fit(self, start, job)

    monkeypatch.setattr(Fixed, "fit", once)
    with pytest.raises(KeyboardInterrupt):
        audit(labels, "audit", detector="fixed")
    assert not (tmp_path / "audit").exists()
    assert "The rest will take a minute or so" in capsys.readouterr().out
    monkeypatch.setattr(Fixed, "fit", fit)
    monkeypatch.setattr(Fixed, "estimate", lambda *_: 600)
    assert (kinds(audit(labels, "audit", detector="fixed")), len(Fixed.jobs)) == (ERRORS, 2)
    assert "1 of 2 models will take about 10 minutes" in capsys.readouterr().out
    assert not list(tmp_path.glob(".partial*"))


def test_a_corrected_task_replaces_the_labels_and_keeps_their_flags(labels, found, tmp_path):
    content = json.loads(labels.read_text())
    region = {"image_id": 6, "category_id": 7, "bbox": [32, 18, 16, 9]}
    content["annotations"] += [region | {"iscrowd": 1}, region | {"attributes": {"difficult": 1}}]
    audit(put(labels, content), "audit", detections=found)
    tasks = json.loads((tmp_path / "audit/label-studio-tasks.json").read_text())
    (task,) = [each for each in tasks if each["data"]["aldet_image"] == "wrong.tif"]
    assert "The label says bus" in task["data"]["aldet_suspects"]
    task["annotations"] = task.pop("predictions")
    task["annotations"][0]["result"][0]["value"]["rectanglelabels"] = ["car"]
    export = put(tmp_path / "audit/corrected.json", [task])

    (frame,) = read_labels(export).frames
    boxes = frame.sized(frame.size).boxes
    assert [(b.crowd, b.difficult) for b in boxes] == [(0, 0), (1, 0), (0, 1)]
    assert boxes[1].corners == pytest.approx((32, 18, 48, 27))
    assert 'perRegion="true"' in (tmp_path / "audit/label-studio-config.xml").read_text()
    again = audit([labels, export], "again", detections=found)
    assert (again.images, set(kinds(again))) == (len(GIVEN), {"=empty.jpg", "twice.jpg"})


def test_select_does_not_take_an_audit_for_a_batch(labels, found, tmp_path):
    audit(labels, "audit", detections=found)
    batch = api.select("data/images", "round", images=len(GIVEN), strategy="random")
    assert len(batch.picks) == len(GIVEN)


def test_clean_labels_give_an_empty_list(labels, found):
    done = audit(coco_file(labels, GOOD, CLASSES), "audit", detections=found)
    assert (done.suspects, done.agreement, len(pd.read_csv("audit/suspects.csv"))) == ([], 1, 0)


def test_yolo_detections_whose_classes_are_one_off_are_refused(tmp_path):
    put(tmp_path / "data/data.yaml", "train: images\nnames: [car, bus]")
    for seed, name in enumerate("abc"):
        picture(tmp_path / f"data/images/{name}.jpg", seed=seed)
        put(tmp_path / f"data/labels/{name}.txt", "0 .5 .5 .4 .4" * (name != "c"))
        put(tmp_path / f"found/{name}.txt", "1 .5 .5 .4 .4 .9")
    given = {"labels": tmp_path / "data", "out": tmp_path / "out", "detections": tmp_path / "found"}
    with pytest.raises(AldetError, match="--class-numbers"):
        audit(**given)
    (only,) = audit(**given, class_numbers="from-1").suspects
    assert only.image == "c.jpg" and only.box.corners == pytest.approx((19.2, 10.8, 44.8, 25.2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"out": "data"}, "outside them"),
        ({"out": "data/audit"}, "outside them"),
        ({"out": "found.json"}, "never overwritten"),
        ({"folds": 1}, "2 or more"),
        ({"rows": "box"}, "need --detections"),
        ({"detections": "found.json", "detector": "fixed"}, "nothing is trained"),
    ],
)
def test_bad_options_are_refused_before_any_work(labels, found, change, message):
    with pytest.raises(AldetError, match=message):
        audit(**{"labels": "data", "out": "audit"} | change)
