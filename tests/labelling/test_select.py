import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance
from pycocotools.coco import COCO
from pytest import approx

from aldet import api
from aldet.acquisition.diversity import diversity
from aldet.acquisition.rounds import PoolValues, Round
from aldet.datasets.examine import validated
from aldet.datasets.raw import RawBox, RawFrame
from aldet.datasets.recognise import read_labels
from aldet.records.budget import Budget
from aldet.records.errors import AldetError
from aldet.study.preset import preset_text
from tests.making import ROOT, TINY, picture, shell
from tests.writers import coco, put, random_frames, scalabel, yolo

CONFIDENCES = [0.5, 0.6, 0.7, 0.8, 0.9, 0.99]  # from the least sure to the surest


@pytest.fixture
def given(tmp_path):
    """A pool of 0.jpg to 5.jpg with two detections each, in order of falling entropy."""
    frames = [
        RawFrame(f"{i}.jpg", Path(), [RawBox("car", (8, 4, 32, 20), score=p)] * 2, size=(64, 36))
        for i, p in enumerate(CONFIDENCES)
    ]
    detections = coco(tmp_path / "in", frames)
    return {"pool": tmp_path / "in/images", "detections": detections, "strategy": "entropy"}


def names(batch):
    return [pick.image for pick in batch.picks]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def accept(batch_folder, export):
    """What Label Studio exports once every prediction has been accepted."""
    tasks = json.loads((batch_folder / "label-studio-tasks.json").read_text())
    return put(export, [t | {"annotations": t["predictions"] or [{"result": []}]} for t in tasks])


def test_scores_are_the_entropy_of_each_confidence(given):
    scores = api.score(**given)
    assert list(scores) == [f"{i}.jpg" for i in range(6)]
    assert (scores["0.jpg"], scores["4.jpg"]) == approx((1, 0.468996), abs=1e-5)


def test_the_command_selects_without_torch_and_changes_no_input(given, tmp_path):
    before = snapshot(tmp_path / "in")
    options = [f"--{name}={path}" for name, path in given.items()]
    command = [sys.executable, "-X", "importtime", "-m", "aldet", "select", *options]
    output = shell(ROOT, *command, "--images=2", f"--out={tmp_path}/round")
    assert "Selected 2 images" in output
    assert " torch\n" not in output
    table = pd.read_csv(tmp_path / "round/selected.csv")
    assert table[["image", "expected_boxes"]].to_numpy().tolist() == [["0.jpg", 1], ["1.jpg", 1.2]]
    assert Image.open(tmp_path / "round/contact-sheet.jpg").width > 800
    assert snapshot(tmp_path / "in") == before


def test_a_budget_in_boxes_is_not_exceeded(given, tmp_path):
    # The costs are 1, 1.2, 1.4 and 1.6.
    assert len(api.select(**given, out=tmp_path / "round", boxes=5).picks) == 3


def test_copies_and_unreadable_images_are_skipped_and_lookalikes_go_last(given, tmp_path):
    pool = given["pool"]
    shutil.copy(pool / "0.jpg", pool / "1.jpg")
    ImageEnhance.Brightness(Image.open(pool / "0.jpg")).enhance(0.95).save(pool / "2.jpg")
    (pool / "5.jpg").write_text("not an image")
    batch = api.select(**given, out=tmp_path / "round", images=6)
    assert names(batch) == ["0.jpg", "3.jpg", "4.jpg", "2.jpg"]
    skipped = pd.read_csv(tmp_path / "round/skipped.csv", index_col="image")["reason"].to_dict()
    assert skipped == {"1.jpg": "duplicate", "5.jpg": "unreadable"}


def test_nothing_is_handed_out_twice_even_after_a_rename(given, tmp_path):
    api.select(**given, out=tmp_path / "round1", images=2)
    shutil.copy(given["pool"] / "0.jpg", given["pool"] / "2.jpg")
    assert names(api.select(**given, out=tmp_path / "round2", images=2)) == ["3.jpg", "4.jpg"]
    export = accept(tmp_path / "round1", tmp_path / "downloads/export.json")
    elsewhere = api.select(**given, labels=export, out=tmp_path / "other/round", images=9)
    assert names(elsewhere) == ["3.jpg", "4.jpg", "5.jpg"]


def test_a_labelled_image_of_the_same_name_is_another_image(given, tmp_path):
    labels = coco(tmp_path / "old", [RawFrame("0.jpg", Path(), [], size=(64, 36))])
    picture(tmp_path / "old/images/0.jpg", seed=99)
    assert names(api.select(**given, labels=labels, out=tmp_path / "round", images=1)) == ["0.jpg"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strategy": "bald"}, "needs dropout samples"),
        ({"strategy": "oem"}, "needs objectness maps"),
        ({"strategy": "cald"}, "needs probabilities of every class"),
        ({"detector": "ssd"}, "only one of"),
        ({"detections": None, "detector": "ssd"}, "needs --labels"),
        ({"boxes": 5}, "one budget"),
        ({"price_box": 0.1}, "--money together with"),
        ({"images": None, "money": 1, "price_image": 2}, "does not pay for one image"),
        ({"detections": None, "strategy": "bald"}, "takes a detector"),
        ({"detections": None, "model": __file__}, "not a model that aldet saved"),
        ({"out": "in"}, "never overwritten"),
        ({"out": "in/images/round"}, "inside the pool"),
    ],
)
def test_a_refused_request_leaves_nothing_behind(given, tmp_path, changes, message):
    before, arguments = sorted(tmp_path.rglob("*")), given | {"out": "round", "images": 1} | changes
    with pytest.raises(AldetError, match=message):
        api.select(**arguments | {"out": tmp_path / arguments["out"]})
    assert sorted(tmp_path.rglob("*")) == before


def test_a_name_in_a_file_cannot_lead_outside_the_batch(given, tmp_path):
    file = given["detections"]
    file.write_text(file.read_text().replace('"0.jpg"', '"../../../0.jpg"'))
    before = set(tmp_path.rglob("*"))
    assert names(api.select(**given, out=tmp_path / "round", images=1)) == ["0.jpg"]
    assert all(
        path.is_relative_to(tmp_path / "round") for path in set(tmp_path.rglob("*")) - before
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("writer", [coco, scalabel, yolo])
def test_every_export_reads_back_as_the_detections(tmp_path, writer, seed):
    frames = [
        replace(frame, boxes=[box._replace(score=0.75) for box in frame.boxes])
        for frame in random_frames(seed)
    ]
    out, detections = tmp_path / "round", writer(tmp_path / "in", frames)
    api.select(tmp_path / "in/images", out, detections=detections, images=99, min_confidence=0.5)
    assert len(COCO(out / "predictions.coco.json").anns) == sum(len(f.boxes) for f in frames)

    def by_size(frames):
        return {f.size: [(b.category, *np.round(b.corners, 2)) for b in f.boxes] for f in frames}

    exports = [accept(out, out / "export.json")]
    for name in ("predictions.coco.json", "predictions.cvat.xml"):
        with pytest.raises(AldetError, match="nobody has checked"):
            read_labels(out / name)
        exports.append(Path(shutil.copy(out / name, out / f"checked-{name}")))
    for export in exports:
        assert by_size(validated(read_labels(export).frames, "")) == by_size(frames)
    with pytest.raises(AldetError, match="no labelled image"):
        read_labels(out / "label-studio-tasks.json")


def test_two_rounds_with_a_model_of_our_own(finished, tmp_path):
    common = {
        "pool": finished.data / "images/100k/train",
        "params": put(tmp_path / "params.yaml", preset_text("demo", TINY)),
        "min_confidence": 0.05,
        "strategy": "bald",
    }
    labels = finished.data / "labels/det_20/det_val.json"
    common["image_folders"] = finished.data / "images"
    first = api.select(**common, labels=labels, out=tmp_path / "round1", images=4)
    scores = api.score(
        common["pool"],
        params=common["params"],
        model=tmp_path / "round1/model.safetensors",
        strategy="bald",
    )
    assert [pick.score for pick in first.picks] == approx([scores[name] for name in names(first)])
    export = accept(tmp_path / "round1", tmp_path / "export.json")
    second = api.select(**common, labels=[labels, export], out=tmp_path / "round2", images=4)
    assert not set(names(first)) & set(names(second))
    assert any(line.startswith("Note: 8 images with") for line in second.notes)


def test_without_labels_the_first_batch_covers_each_kind_of_image(tmp_path):
    for number, colour in enumerate(["red"] * 10 + ["green", "blue"] * 2):
        noise = Image.open(picture(path := tmp_path / f"pool/{colour}-{number}.png", seed=number))
        Image.blend(noise, Image.new("RGB", noise.size, colour), 0.8).save(path)
    params = put(tmp_path / "params.yaml", preset_text("demo", TINY))
    batch = api.select(tmp_path / "pool", tmp_path / "round", images=3, params=params)
    assert {name.split("-")[0] for name in names(batch)} == {"red", "green", "blue"}


def test_a_diverse_order_starts_with_typical_points_and_lists_all():
    rng = np.random.default_rng(0)
    points = np.repeat(np.eye(3), [30, 5, 5], axis=0) + rng.normal(0, 0.01, (40, 3))
    order = diversity(PoolValues(list(points), [], "mean", Round(Budget(3), 0))).images
    assert sorted(points[order[:3]].argmax(axis=1)) == [0, 1, 2]
    assert sorted(order) == list(range(40))


def as_cvat_export(batch_folder, export):
    return put(export, (batch_folder / "predictions.cvat.xml").read_text())


@pytest.mark.parametrize("export", [(accept, "a.json"), (as_cvat_export, "a.xml")])
def test_an_export_keeps_its_own_images_when_a_new_pool_reuses_their_names(given, tmp_path, export):
    api.select(**given, out=tmp_path / "round1", images=2)
    labels = export[0](tmp_path / "round1", tmp_path / "downloads" / export[1])
    for number in range(6):
        picture(given["pool"] / f"{number}.jpg", seed=50 + number)
    batch = api.select(**given, labels=labels, out=tmp_path / "round2", images=2)
    assert names(batch) == ["0.jpg", "1.jpg"]


@pytest.mark.parametrize("folder", ["images", "raw"])
def test_labels_mean_their_own_images_before_the_pools(tmp_path, folder):
    frames = [RawFrame("0.jpg", Path(), [RawBox("car", (1, 1, 9, 9), score=0.5)])]
    labels = scalabel(tmp_path, [replace(frames[0], size=(64, 36))])
    (tmp_path / "images").rename(tmp_path / folder)
    picture(tmp_path / "frames/0.jpg", seed=9)
    scores = api.score(tmp_path / "frames", labels=labels, detections=labels, strategy="entropy")
    assert scores == {"0.jpg": approx(1)}


def test_a_labelled_images_detections_do_not_move_to_its_namesake(tmp_path):
    box = RawBox("car", (1, 1, 9, 9), score=0.5)
    labels = scalabel(tmp_path, [RawFrame("left/0.jpg", Path(), [box], size=(64, 36))])
    picture(tmp_path / "images/right/0.jpg", seed=9)
    assert api.score(tmp_path / "images", labels=labels, detections=labels) == {"right/0.jpg": 0}


def test_ids_that_only_partly_fit_the_file_names_are_refused(given, tmp_path):
    rows = [{"image_id": n, "category_id": 1, "bbox": [1, 1, 9, 9], "score": 0.5} for n in range(7)]
    assert len(api.score(given["pool"], detections=put(tmp_path / "a.json", rows[:6]))) == 6
    with pytest.raises(AldetError, match="other images, such as '6'"):
        api.score(given["pool"], detections=put(tmp_path / "a.json", rows[1:]))


def test_a_budget_in_money_pays_for_images_and_boxes(given, tmp_path):
    # At 1 an image and 10 a box, the costs are 11, 13, 15 and 17.
    batch = api.select(**given, out=tmp_path / "round", money=40, price_image=1, price_box=10)
    assert len(batch.picks) == 3


def test_by_default_the_class_that_the_labels_lack_comes_first(tmp_path):
    def frame(name, *kinds, score=None):
        boxes = [RawBox(kind, (8, 4, 32, 20), score=score) for kind in kinds]
        return RawFrame(name, Path(), boxes, size=(64, 36))

    found = [frame("0.jpg", "car", "car", score=0.5), frame("1.jpg", "no", score=0.8)]
    given = {"pool": tmp_path / "in/images", "detections": coco(tmp_path / "in", found)}
    labels = coco(tmp_path / "old", [frame("old.jpg", *["car"] * 60)])
    picture(tmp_path / "old/images/old.jpg", seed=99)
    assert list(api.score(**given)) == ["0.jpg", "1.jpg"]
    batch = api.select(**given, labels=labels, out=tmp_path / "round", boxes=1)
    assert (batch.method, names(batch)) == ("gain", ["1.jpg"])
