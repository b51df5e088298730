import json
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from aldet import api
from aldet.commands.cli.app import app
from aldet.detectors.families import FAMILIES
from aldet.evaluation.files import evaluate_files
from aldet.labelling import detected
from aldet.plugins import unload_plugins
from aldet.records.errors import AldetError
from aldet.study.preset import preset_text
from tests.labelling import fixed
from tests.labelling.fixed import Fixed
from tests.labelling.making import coco_file, names, pool_of
from tests.making import TINY, picture
from tests.writers import put

CLASSES = {"car": 7, "bus": 2}


@pytest.fixture
def given(tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "fixed", Fixed)
    monkeypatch.setattr(Fixed, "jobs", [], raising=False)
    pool = pool_of(tmp_path / "pool", "a.jpg", "day/b.png")
    Image.new("RGB", (64, 36)).save(pool / "black.png")
    picture(tmp_path / "old/old.jpg", seed=9)
    labels = coco_file(tmp_path / "old/train.json", {"old.jpg": ["car"]}, CLASSES)
    return {"pool": pool, "labels": labels, "detector": "fixed"}


@pytest.mark.parametrize("name", ["found.json", "found"])
def test_evaluate_and_select_read_the_output_without_options(given, tmp_path, name):
    api.predict(**given, out=(out := tmp_path / name))
    truth = {"a.jpg": ["car"], "day/b.png": ["car"], "black.png": []}
    result, _ = evaluate_files(coco_file(tmp_path / "pool/truth.json", truth, CLASSES), out)
    assert result.overall.ap == pytest.approx(1)
    batch = api.select(given["pool"], tmp_path / "round", detections=out, images=3)
    assert (names(batch)[-1], batch.classes) == ("black.png", ["car", "bus"])


def test_coco_keeps_empty_images_the_users_ids_and_low_scores(given, tmp_path):
    put(given["pool"] / "broken.jpg", "not an image")
    options = [f"--{name}={value}" for name, value in given.items()]
    done = CliRunner().invoke(app, ["predict", *options, f"--out={tmp_path}/found.json"])
    assert "1 unreadable" in done.output
    content = json.loads((tmp_path / "found.json").read_text())
    assert [each["file_name"] for each in content["images"]] == ["a.jpg", "black.png", "day/b.png"]
    rows = [(each["category_id"], each["bbox"], each["score"]) for each in content["annotations"]]
    assert rows == [(7, [8, 4, 20, 16], 0.9), (2, [40, 10, 24, 20], 0.002)] * 2


def test_a_named_model_is_not_trained_and_matches_by_synonym_and_mapping(given, tmp_path):
    given |= {"detector": None, "model": "fixed:trained"}
    found = api.predict(**given, out=tmp_path / "a.json", class_map={"coach": "bus"})
    assert ([box.category for box in found.boxes[0]], Fixed.jobs) == (["car", "bus"], [])
    alone = api.predict(given["pool"], tmp_path / "b.json", model="fixed:trained")
    assert alone.classes == ["automobile", "coach", "dog"]


def test_training_gets_the_mapping_and_no_held_out_image(given, tmp_path):
    for seed, split in enumerate(["val", "test"], 20):
        picture(tmp_path / f"old/{split}.jpg", seed=seed)
        coco_file(tmp_path / f"old/{split}.json", {f"{split}.jpg": ["car"]}, CLASSES)
    given["labels"] = sorted(tmp_path.glob("old/*.json"))
    api.predict(**given, out=tmp_path / "a.json", class_map={"coach": "bus"})
    (tmp_path / "old/train.json").unlink()
    with pytest.raises(AldetError, match="only validation and test"):
        api.predict(**given | {"labels": tmp_path / "old"}, out=tmp_path / "b.json")
    ((job, settings),) = Fixed.jobs
    assert [image.file.rpartition("/")[2] for image in job.images.images] == ["old.jpg"]
    assert settings.class_map == {"coach": "bus"}


def test_an_interrupted_command_neither_trains_nor_predicts_again(given, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(detected, "write_coco", interrupt)
        api.predict(**given, out=tmp_path / "found.json")
    monkeypatch.setattr(Fixed, "evidence", None)
    assert len(api.predict(**given, out=tmp_path / "found.json").boxes[0]) == 2
    assert (len(Fixed.jobs), list(tmp_path.glob(".partial*"))) == (1, [])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"out": "old/train.json"}, "never overwritten"),
        ({"out": "old"}, "never overwritten"),
        ({"out": "found.csv"}, "ends in .json"),
        ({"format": "yolo"}, "a new folder"),
        ({"out": "found"}, "would share the file a.txt"),
        ({"save_model": "model.pt"}, "ends in .safetensors"),
        ({"labels": []}, "Give --labels"),
        ({"model": "fixed:trained"}, "or --detector"),
        ({"model": "fixed", "detector": None}, "no trained detector"),
        ({"detector": "fixd"}, "Did you mean 'fixed'"),
        ({"class_map": {"coach": "buss"}}, "leads to no class"),
    ],
)
def test_a_refusal_comes_before_training_and_leaves_nothing(given, tmp_path, changes, message):
    picture(given["pool"] / "a.png")
    before, arguments = sorted(tmp_path.rglob("*")), given | {"out": "found.json"} | changes
    with pytest.raises(AldetError, match=message):
        api.predict(**arguments | {"out": tmp_path / arguments["out"]})
    assert (sorted(tmp_path.rglob("*")), Fixed.jobs) == (before, [])


def test_a_saved_model_predicts_what_it_did_after_training(given, tmp_path):
    params, saved = put(tmp_path / "p.yaml", preset_text("demo", TINY)), tmp_path / "m.safetensors"
    given |= {"detector": None, "params": params}
    first = api.predict(**given, out=tmp_path / "a.json", save_model=saved)
    again = api.predict(given["pool"], tmp_path / "b.json", model=saved)
    assert first.boxes == again.boxes
    assert any(first.boxes)


def test_select_uses_a_named_model_and_refuses_what_it_cannot_give(given, tmp_path, monkeypatch):
    given |= {"detector": None, "model": "fixed:trained"}
    batch = api.select(**given, out=tmp_path / "one", images=1)
    assert ([box.category for box in batch.picks[0].boxes], batch.method) == (["car"], "gain")
    monkeypatch.setattr(Fixed, "pretrained", None)
    for source in ({}, {"model": None, "detector": "fixed"}):
        with pytest.raises(AldetError, match="needs dropout samples, which fixed does not give"):
            api.select(**given | source, out=tmp_path / "two", images=1, strategy="bald")


def test_a_plugin_file_gives_the_detector(given, tmp_path):
    source = Path(fixed.__file__).read_text() + "\nFixed.jobs = []\nDETECTORS = {'own': Fixed}\n"
    given |= {"plugin": put(tmp_path / "mine.py", source), "detector": "own"}
    try:
        assert list(api.score(**given))[-1] == "black.png"
    finally:
        unload_plugins()
