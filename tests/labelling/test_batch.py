import csv
import json
import sys
from contextlib import contextmanager, nullcontext
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from aldet import api
from aldet.acquisition.selection import SELECTIONS
from aldet.labelling import folder, staging
from aldet.labelling.models import ModelChoice
from aldet.records.errors import AldetError
from aldet.runtime.locks import exclusive
from aldet.study.preset import preset_text
from tests.labelling.making import coco_file, names, pool_of
from tests.making import picture
from tests.writers import put


def by_confidences(root, confidences):
    """A pool and its detections, from each image's confidences."""
    found = {name: [("car", p) for p in each] for name, each in confidences.items()}
    detections = coco_file(root / "found.json", found, {"car": 1})
    return {"pool": pool_of(root / "pool", *found), "detections": detections}


@pytest.mark.parametrize("strategy", ["gain", "entropy-sum", "entropy"])
@pytest.mark.parametrize("junk", [[0.01] * 100, [0.06] * 300, [0.1] * 100])
def test_junk_does_not_outrank_real_detections(tmp_path, strategy, junk):
    given = by_confidences(tmp_path, {"junk.jpg": junk, "real.jpg": [0.5] * 3})
    batch = api.select(**given, out=tmp_path / "round", images=1, strategy=strategy)
    assert names(batch) == ["real.jpg"]


@pytest.mark.parametrize("confidences", [[], [0.01, 0.04]])
def test_a_file_without_a_usable_detection_is_refused(tmp_path, confidences):
    given = by_confidences(tmp_path, {"a.jpg": confidences, "b.jpg": []})
    with pytest.raises(AldetError, match="no usable detection"):
        api.select(**given, out=tmp_path / "round", images=1)


def test_a_batch_is_called_random_once_no_image_with_detections_is_left(tmp_path):
    given = by_confidences(tmp_path, {"a.jpg": [0.5], "b.jpg": []})
    methods = [api.select(**given, out=tmp_path / out, images=1).method for out in ("one", "two")]
    assert methods == ["gain", "random"]


def test_edges_need_no_detector(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # importing it now fails
    given = by_confidences(tmp_path, {"busy.png": [0.9], "plain.png": [0.5], "old.png": []})
    Image.new("RGB", (64, 36)).save(given["pool"] / "plain.png")
    Image.fromarray(np.eye(320, dtype=np.uint8) * 255).save(given["pool"] / "busy.png")
    labels = coco_file(tmp_path / "labels.json", {"old.png": ["car"]})
    common = {"pool": given["pool"], "strategy": "edges"}
    assert next(iter(api.score(**common))) == "busy.png"
    assert list(api.score(**common, labels=labels)) == ["busy.png", "plain.png"]
    batch = api.select(**common, labels=labels, out=tmp_path / "a/round", images=1)
    assert (names(batch), batch.classes) == (["busy.png"], ["car"])
    (pick,) = api.select(**given | common, labels=labels, out=tmp_path / "b/round", boxes=1).picks
    assert (pick.image, len(pick.boxes)) == ("busy.png", 1)


def test_cvat_finds_each_frame_by_its_name_and_by_its_number(tmp_path):
    files = ["b.jpg", "a/z.jpg", "9.jpg", "10.jpg", "b.png", "b.tif", "B2.jpg"]
    given = by_confidences(tmp_path, {name: [0.5 + n / 16] for n, name in enumerate(files)})
    api.select(
        **given, out=(out := tmp_path / "round"), images=9, strategy="entropy", min_confidence=0.5
    )
    copies = out / "images"
    frames = sorted(str(path.relative_to(copies)) for path in copies.rglob("*.*"))
    assert len({name.rpartition(".")[0] for name in frames}) == len(files)
    for image in ElementTree.parse(out / "predictions.cvat.xml").iter("image"):
        assert frames[int(image.get("id"))] == image.get("name")
        source = files[round(16 * (float(image.findtext("box/attribute")) - 0.5))]
        shown = Image.open(copies / image.get("name"))
        assert shown.tobytes() == Image.open(given["pool"] / source).tobytes()


def test_control_characters_in_names_break_no_file(tmp_path):
    files = ["a\rb.jpg", "c\nd.jpg", "e\x01\x0b\x1cf.jpg", 'g,"h".jpg']
    out = tmp_path / "round"
    api.select(pool_of(tmp_path / "pool", *files), out, images=9, strategy="edges")
    with (out / "selected.csv").open(newline="") as file:
        assert sorted(row["image"] for row in csv.DictReader(file)) == files
    for image in ElementTree.parse(out / "predictions.cvat.xml").iter("image"):
        assert (out / "images" / image.get("name")).is_file()


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_deep_images_share_one_scale_with_labels_and_later_rounds(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(ModelChoice, "pretrained", None)
    (pool := tmp_path / "pool").mkdir()
    for top in (1022, 1023, 1024):
        levels = np.full((36, 64), 800, np.uint16)
        levels[0, 0] = top
        Image.fromarray(levels).save(pool / f"{top}.{suffix}")
    labels = coco_file(tmp_path / "labels.json", {f"1024.{suffix}": ["car"]})
    api.select(pool, tmp_path / "one", labels=labels, images=1, strategy="edges")
    (pool / f"1024.{suffix}").unlink()
    api.select(pool, tmp_path / "two", images=1, strategy="edges")
    copies = sorted(tmp_path.glob("*/images/*"), key=lambda path: path.name)
    assert [(p.name, Image.open(p).getpixel((9, 9))[0]) for p in copies] == [
        ("1022.png", 50),
        ("1023.png", 50),
    ]
    sheet = Image.open(tmp_path / "two/contact-sheet.jpg")
    assert sheet.getpixel((200, 150))[0] == pytest.approx(50, abs=2)


@pytest.mark.parametrize("fails", [False, True])
def test_a_users_files_in_the_scratch_folders_place_stay(tmp_path, fails):
    own = [
        put(tmp_path / ".partial-round" / name, "mine") for name in ("batch/a", "work/b", "lock")
    ]
    pool = picture(tmp_path / "pool/a.jpg").parent
    with pytest.raises(AldetError) if fails else nullcontext():
        api.select(pool, tmp_path / "round", images=1, strategy="bald" if fails else "edges")
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_the_lock_outlasts_its_holder_and_then_nothing_is_left(tmp_path, monkeypatch):
    there_at_release = []

    @contextmanager
    def watched(lock, refusal):
        with exclusive(lock, refusal):
            yield
            there_at_release.append(lock.exists())

    monkeypatch.setattr(staging, "exclusive", watched)
    with folder.new_folder(tmp_path / "round", tmp_path / "pool"):
        pass
    assert there_at_release == [True]
    assert [path.name for path in tmp_path.iterdir()] == ["round"]


def test_crowds_do_not_count_as_labelled_boxes(tmp_path):
    given = by_confidences(tmp_path, {"a.jpg": [0.5]})
    labels = coco_file(tmp_path / "labels.json", {"old.jpg": ["car"] * 30})
    content = json.loads(labels.read_text())
    for box in content["annotations"][10:]:
        box["iscrowd"] = 1
    # Half an example against the root of 10 labelled boxes and the prior's one, for 10 boxes.
    scores = api.score(**given, labels=put(labels, content))
    assert scores == {"a.jpg": pytest.approx(np.log1p(0.5 / (10**0.5 + 1)) / 10)}


def test_a_batch_of_one_class_is_drawn_by_lot_if_boxes_are_paid_for(tmp_path):
    given = by_confidences(tmp_path, {f"{n}.jpg": [n / 10] for n in range(1, 10)})
    batch = api.select(**given, out=tmp_path / "round", boxes=4)
    assert batch.method == "random" and any("none is rare" in note for note in batch.notes)
    scores = list(api.score(**given).values())
    assert scores == sorted(scores, reverse=True)


def test_the_selection_of_the_params_is_used(tmp_path, monkeypatch):
    monkeypatch.setitem(SELECTIONS, "lowest", lambda scores, k, _: np.argsort(scores)[:k])
    params = put(tmp_path / "params.yaml", preset_text("demo", {"selection": "lowest"}))
    given = by_confidences(tmp_path, {"a.jpg": [0.5], "b.jpg": [0.9]})
    assert list(api.score(**given, params=params, strategy="entropy")) == ["b.jpg", "a.jpg"]
