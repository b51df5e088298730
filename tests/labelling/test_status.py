import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx
from typer.testing import CliRunner

from aldet import api
from aldet.commands.cli.app import app
from aldet.detectors.families import FAMILIES
from aldet.export.data_set import export
from aldet.labelling.costs import fit_line
from aldet.labelling.holding_out import by_lot
from aldet.labelling.models import ModelChoice
from aldet.labelling.pre_labels import calibration
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.status.outlook import outlook
from aldet.status.wording import summary
from tests.labelling.fixed import Fixed
from tests.labelling.making import coco_file, names, pool_of
from tests.making import ROOT, picture

FILES = [f"{n}.jpg" for n in range(60)]


@pytest.fixture(autouse=True)
def quickly(monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, "fixed", Fixed)
    monkeypatch.setattr(Fixed, "jobs", [], raising=False)
    monkeypatch.setattr("aldet.labelling.folder._draw_sheets", lambda *_: None)
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path / ".store"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    return pool_of(tmp_path_factory.mktemp("status") / "pool", *FILES)


def select(pool, out, **given):
    return api.select(pool, out, **{"near": 0} | given)


def label(tmp_path, folder, images, *classes):
    """Each image gets these boxes, which all lie where the detections do."""
    return coco_file(tmp_path / folder / "export.json", dict.fromkeys(images, classes))


def detections(tmp_path, *boxes, images=FILES):
    return coco_file(tmp_path / "found.json", dict.fromkeys(images, boxes))


def held_out(batch):
    return [pick.image for pick in batch.picks if pick.held_out]


def old_labels(tmp_path, name, count, *classes, seed=100):
    files = [f"{name}{n}.jpg" for n in range(count)]
    for number, file in enumerate(files):
        picture(tmp_path / "old" / name / file, seed=seed + number)
    return coco_file(tmp_path / "old" / name / "labels.json", dict.fromkeys(files, classes))


def test_a_random_share_is_held_out_never_trained_on_and_exported_as_val(pool, tmp_path):
    first = select(pool, "1", detections=detections(tmp_path, ("car", 0.9)), images=20)
    assert set(held_out(first)) == set(by_lot(FILES)[:3])
    table = pd.read_csv("1/selected.csv")
    assert table["rank"][table["held_out"]].tolist() == [4, 10, 17]
    assert table["pre_labels"].tolist() == (~table["held_out"]).astype(int).tolist()

    labels = label(tmp_path, "1", names(first), "car", "bus")
    select(pool, "2", labels=labels, detector="fixed", images=1)
    api.predict(pool, "all.json", labels=labels, detector="fixed")
    for job, _ in Fixed.jobs:
        assert {f"{each}.jpg" for each in job.images.ids} == {*names(first)} - {*held_out(first)}
    (tmp_path / "1/selected.csv").unlink()
    for name in (labels, shutil.copy(labels, labels.with_name("instances_Train.json"))):
        export([name], out := tmp_path / f"data-{name.stem}", "yolo")
        assert {path.name for path in out.glob("images/val/*")} == set(held_out(first))


def test_a_held_out_image_stays_so_after_a_tool_resized_and_renamed_it(tmp_path):
    for seed in range(2):
        picture(tmp_path / f"pool/shot{seed}.png", (320, 240), seed=seed)
    first = select("pool", "1", images=2, strategy="edges", hold_out=0.5)
    saved = {name: f"0a1b2c3d-{name[:-4]}.jpg" for name in names(first)}
    labels = label(tmp_path, "tool", saved.values(), "car", "bus")
    for name, new in saved.items():
        Image.open(f"pool/{name}").resize((160, 120)).save(labels.parent / new, quality=95)
    picture(tmp_path / "pool/new.png", seed=7)
    select("pool", "2", labels=labels, image_folders="tool", detector="fixed", images=1)
    assert [image.file.rpartition("/")[2] for image in Fixed.jobs[0][0].images.images] == [
        new for name, new in saved.items() if name not in held_out(first)
    ]
    export([labels], tmp_path / "data", "yolo", val=0, image_folders=[labels.parent])
    (val,) = tmp_path.glob("data/images/val/*")
    assert val.stem in saved[held_out(first)[0]]


def test_the_status_names_labels_that_have_moved(pool, tmp_path):
    found = detections(tmp_path, ("car", 0.9))
    labels = label(tmp_path, "tool", names(select(pool, "1", detections=found, images=2)), "car")
    select(pool, "2", detections=found, labels=labels, images=2)
    labels.rename("renamed.json")
    assert summary(api.status())[-1] == "Not found: tool/export.json. Give its new place."
    assert not api.status(labels="renamed.json").moved


def test_the_users_own_held_out_labels_take_the_shares_place(pool, tmp_path):
    labels = old_labels(tmp_path, "a", 2, "car", "bus")
    val = old_labels(tmp_path, "b", 20, "car", seed=101)  # its first image is in the labels too
    batch = select(pool, "1", labels=labels, val=val, detector="fixed", images=10)
    assert (held_out(batch), Fixed.jobs[0][0].images.ids) == ([], ["a0"])
    assert batch.status[0].startswith("AP50 on 20 held-out images: 1 ")
    assert api.status().judged_on == 20


def test_earlier_models_are_judged_on_later_images_and_only_once(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(ModelChoice, "pretrained", "fixed:trained")
    given = {"images": 4, "hold_out": 0.5, "strategy": "entropy"}
    first = select(pool, "1", classes="car,bus", **given)
    labels = [label(tmp_path, "1", names(first), "car", "bus")]
    second = select(pool, "2", labels=labels, detector="fixed", **given)
    labels += [label(tmp_path, "2", names(second), "car", "bus")]
    status = api.status(labels=labels[1])
    assert (status.judged_on, status.boxes) == (4, {"car": 4, "bus": 4})
    # The pretrained one finds each car. The next has one of the two classes in that place.
    assert [each.accuracy.ap50.value for each in status.rounds] == approx([50, 50])
    assert status.rounds[0].accuracy.classes["car"].value == approx(100)
    # Four of four is no certainty, though every resample of the images agrees.
    assert status.rounds[0].accuracy.classes["car"].low == approx(76, abs=0.1)
    assert status.rounds[0].accuracy.ap50.low == approx(33, abs=0.1)
    monkeypatch.setattr(Fixed, "evidence", None)
    assert api.status(labels=labels[1]) == status

    shutil.rmtree(tmp_path / ".store")
    (tmp_path / "1/model.safetensors").unlink()
    assert api.status(labels=labels[1]).judged_on == 2  # which the lost model saw in its own round


def test_files_of_detections_are_compared_on_the_same_images(pool, tmp_path):
    given = {"images": 4, "hold_out": 0.5}
    first = select(pool, "1", detections=detections(tmp_path, ("car", 0.9)), **given)
    labels = [label(tmp_path, "1", names(first), "car", "bus")]
    better = detections(tmp_path, ("car", 0.9), ("bus", 0.9))
    second = select(pool, "2", detections=better, labels=labels, **given)
    labels += [label(tmp_path, "2", names(second), "car", "bus")]
    unlabelled = set(FILES) - {*names(first), *names(second)}
    partial = detections(tmp_path, ("car", 0.9), images=sorted(unlabelled))
    select(pool, "3", detections=partial, labels=labels, **given)
    status = api.status()
    assert status.judged_on == 4
    assert [each.accuracy.ap50.value for each in status.rounds[:2]] == approx([50, 100])
    assert "do not cover" in status.rounds[2].unjudged


def test_the_cost_is_learnt_though_the_detector_changes(pool, tmp_path):
    given = {"money": 41, "price_image": 1, "price_box": 0.5}
    first = select(pool, "1", detections=detections(tmp_path, *[("car", 0.5)] * 4), **given)
    assert len(first.picks) == 20
    labels = label(tmp_path, "1", names(first), *["car"] * 6)
    surer = detections(tmp_path, *[("car", 1)] * 4)
    second = select(pool, "2", detections=surer, labels=labels, **given)
    assert "Cost of 1: 80.00, against 40.00 expected (+100%)" in second.status
    assert len(second.picks) == 10  # at 4 each
    assert second.picks[0].expected_boxes == approx(6, rel=0.1)


def test_the_first_estimate_compares_the_labels_with_the_pool(pool, tmp_path):
    labels = old_labels(tmp_path, "a", 20, *["car"] * 4)
    found = detections(tmp_path, ("car", 1), ("car", 1))
    batch = select(pool, "1", labels=labels, detections=found, boxes=40)
    assert batch.picks[0].expected_boxes == approx(4, abs=0.02)


def test_the_line_tells_unseen_boxes_from_seen_ones():
    seen = np.arange(1.0, 10)
    line = fit_line(seen, 3 + 2 * seen, np.ones(9), 5)
    assert (line.unseen, line.per_seen) == approx((3, 2), rel=0.02)


def test_a_class_that_is_not_kept_is_no_longer_offered(pool, tmp_path):
    found = {name: [("car" if n % 2 else "bus", 0.85)] for n, name in enumerate(FILES)}
    given = {"detections": coco_file(tmp_path / "found.json", found), "strategy": "random"}
    first = select(pool, "1", images=30, hold_out=0, **given)
    assert all(pick.boxes for pick in first.picks)
    cars = sum(pick.boxes[0].category == "car" for pick in first.picks)
    classes = {"bus": 1, "car": 2}
    labels = coco_file(tmp_path / "1/export.json", {n: ["car"] for n in names(first)}, classes)
    second = select(pool, "2", images=9, labels=labels, **given)
    assert {box.category for pick in second.picks for box in pick.boxes} == {"car"}
    assert any(f"{cars} of 30 kept" in line for line in second.status)
    third = select(pool, "3", images=9, labels=labels, min_confidence=0.8, **given)
    assert all(pick.boxes for pick in third.picks)


def test_without_evidence_the_offered_confidences_average_the_aim(pool, tmp_path):
    found = {name: [("car", p)] for name, p in zip(FILES, [1, 0.95, 0.9, 0.6, 0.52, 0.45])}  # noqa: B905
    found["0.jpg"] += [("bus", 0.99)]  # in the same place
    batch = select(pool, "1", detections=coco_file(tmp_path / "found.json", found), images=9)
    assert sorted(b.score for pick in batch.picks for b in pick.boxes) == [0.6, 0.9, 0.95, 1]


@pytest.mark.parametrize(("network", "offered"), [("rt_detr", 1), ("detr", 0)])
def test_detr_has_to_be_surer_than_others(pool, monkeypatch, network, offered):
    start = Checkpoint(classes=["car", "bus"], config={"network": {"model_type": network}})
    monkeypatch.setattr(Fixed, "pretrained", lambda *_: start)
    (pick,) = select(pool, "1", model="fixed:trained", images=1).picks
    assert len(pick.boxes) == offered  # at a confidence of 0.9


def test_calibration_recovers_a_known_curve():
    rng = np.random.default_rng(0)
    logits, classes = rng.normal(0, 2, 6000), rng.integers(2, size=6000)
    right = rng.random(6000) < 1 / (1 + np.exp(-1.5 * logits + 2 * classes))
    slope, shifts = calibration(logits, classes, right, np.ones(6000), 3)
    assert (slope, *shifts[:2]) == approx((1.5, 0, -2), abs=0.15)
    assert -2 < shifts[2] < 0


@pytest.mark.parametrize(
    ("second", "noise", "images", "verdict"),
    [
        (50, 1, 50, "worth it"),
        (39, 1, 50, "not worth it"),
        (42, 1, 50, "too early"),
        (50, 20, 50, "too early"),
        (50, 1, 5, "too early"),
    ],
)
def test_the_verdict_weighs_the_projected_gain_against_its_error(second, noise, images, verdict):
    later = second + np.r_[0, np.random.default_rng(0).normal(0, noise, 100)]
    ahead = outlook([(100, np.full(101, 40.0)), (400, later)], images, 400, 400)
    assert ahead.verdict == verdict
    if images == 50:  # two doublings gave the rise, and the next round is one more
        assert ahead.gain.value == approx((second - 40) / 2)


def test_images_that_never_came_back_are_offered_again(pool, tmp_path):
    given = {"detections": detections(tmp_path, ("car", 0.9)), "images": 4}
    first = select(pool, "1", hold_out=0.5, **given)
    given["labels"] = label(tmp_path, "1", names(first)[:2], "car")
    assert summary(api.status(labels=given["labels"]))[-1].endswith("select with --again 1")
    second = select(pool, "2", again="1", **given)
    assert set(names(first)) & set(names(second)) == set(names(first)[2:])
    assert held_out(second) == held_out(first)[1:]
    assert [len(each.outstanding) for each in api.status().rounds] == [0, 4]
    assert not set(names(second)) & set(names(select(pool, "3", again="1", **given)))
    with pytest.raises(AldetError, match="not an earlier batch"):
        select(pool, "4", again="0", **given)


@pytest.mark.parametrize("stored", ["format1", "format2"])
def test_a_round_of_an_earlier_version_appears_with_what_is_known(tmp_path, stored):
    (tmp_path / "old").mkdir()
    file = shutil.copy(ROOT / "tests/stored" / stored / "batch.json", tmp_path / "old")
    picks = json.loads((tmp_path / file).read_text())["picks"]
    for seed, pick in enumerate(picks):
        picture(tmp_path / "old/images" / pick["image"], (512, 288), seed=seed)
    (old,) = api.status(labels=label(tmp_path, "old", [picks[0]["image"]], "car", "car")).rounds
    assert (old.cost.expected, old.cost.true) == (picks[0]["expected_boxes"], 2)
    assert old.outstanding == [pick["image"] for pick in picks[1:]]


def test_the_page_keeps_text_as_text_and_replaces_only_itself(tmp_path):
    evil = "<img src=x>"
    files = [f"{evil}{n}.jpg" for n in range(3)]
    found = detections(tmp_path, (evil, 0.9), images=files)
    batch = select(pool_of(tmp_path / "p", *files), evil, detections=found, images=3, hold_out=0.4)
    labels = label(tmp_path, evil, names(batch)[:2], evil)
    for _ in range(2):
        done = CliRunner().invoke(app, ["status", f"--labels={labels}"])
        assert "Not returned: 1 of the 3 images" in done.output
    page = (tmp_path / "status.html").read_text()
    assert "<img" not in page and "AP50 by class" in page and "&lt;img src=x&gt; by class" in page
    (tmp_path / "status.html").write_text("mine")
    with pytest.raises(AldetError, match="not a status page"):
        api.status()
    with pytest.raises(AldetError, match="holds no batch"):
        api.status("p")
