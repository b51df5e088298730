import json
import os
import shutil

import pytest
from PIL import Image

from aldet import api
from aldet.labelling import exclusions
from aldet.records.errors import AldetError
from tests.labelling.making import coco_file, fixed_camera, names, pool_of, reasons
from tests.making import picture


def select(root, out="round", **options):
    return api.select(root / "pool", root / out, **{"images": 99, "strategy": "edges"} | options)


@pytest.mark.parametrize("near", [0, 0.2])
@pytest.mark.parametrize(("suffix", "noise"), [("png", 0), ("jpg", 0), ("jpg", 3)])
def test_a_fixed_cameras_frames_fill_the_budget(tmp_path, near, suffix, noise):
    for place in range(5):
        fixed_camera(tmp_path / f"pool/{place}.{suffix}", place, (320, 240), noise)
    first, second = (select(tmp_path, out, images=3, near=near) for out in ("one", "two"))
    assert (len(first.picks), first.skipped) == (3, [])
    assert len({*names(first), *names(second)}) == 5


def test_large_frames_with_one_thumbnail_are_still_two_images(tmp_path):
    for place in range(2):
        fixed_camera(tmp_path / f"pool/{place}.jpg", place, (4000, 3000))
    found = coco_file(tmp_path / "found.json", {"0.jpg": [("bird", 0.5)]})
    a, b = select(tmp_path, detections=found, strategy=None).picks
    assert max(abs(x - y) for x, y in zip(a.signature, b.signature, strict=True)) <= 1


@pytest.mark.parametrize("copy", ["b.png", "b.bmp", "b.tif"])
def test_the_same_pixels_in_another_format_are_a_copy(tmp_path, copy):
    Image.open(picture(tmp_path / "pool/a.jpg", (650, 490))).save(tmp_path / "pool" / copy)
    batch = select(tmp_path, near=0)
    assert (len(batch.picks), list(reasons(batch).values())) == (1, ["duplicate"])


@pytest.mark.parametrize("most_checked", [1, 100])
def test_every_labelled_image_is_counted_however_small_the_budget(
    tmp_path, monkeypatch, most_checked
):
    monkeypatch.setattr(exclusions, "MOST_CHECKED", most_checked)
    pool_of(tmp_path / "pool", *(f"{n}.jpg" for n in range(8)))
    pool_of(tmp_path / "old", *(f"{n}.jpg" for n in "abcde"))
    labels = coco_file(tmp_path / "old/labels.json", {f"{n}.jpg": ["car"] for n in "abcde"})
    batch = select(tmp_path, labels=labels, images=1)
    assert reasons(batch) == {f"{n}.jpg": "already labelled" for n in range(5)}


@pytest.mark.parametrize(
    ("name", "size", "place", "skipped"),
    [
        ("shot 4.jpg", (640, 480), 0, True),
        ("0a1b2c3d-shot_4.jpg", (320, 240), 0, True),
        ("shot-4_png.rf.5d41402abc4b2a76b9719d911017c592.jpg", (416, 416), 0, True),
        ("shot 4.jpg", (640, 480), 1, False),  # another day's frame: the object has moved
        ("shot 4.jpg", (320, 240), 1, False),
        ("shot 5.jpg", (640, 480), 0, False),  # nothing says that it is not the next frame
    ],
)
def test_a_labelled_image_is_known_after_a_tool_saved_it_anew(tmp_path, name, size, place, skipped):
    fixed_camera(tmp_path / "pool/shot 4.png", 0)
    picture(tmp_path / "pool/other.png", seed=1)
    labels = coco_file(tmp_path / "old/labels.json", {name: ["bird"]})
    Image.open(fixed_camera(tmp_path / "frame.png", place)).resize(size).save(labels.parent / name)
    batch = select(tmp_path, labels=labels)
    assert names(batch) == (["other.png"] if skipped else ["other.png", "shot 4.png"])


@pytest.mark.parametrize("name", ["0001.jpg", "0001.png"])
def test_a_cameras_frame_with_a_reused_name_is_new_however_little_it_differs(tmp_path, name):
    frame = Image.open(picture(tmp_path / "scene.png", (640, 480)))
    labels = coco_file(tmp_path / "old/labels.json", {name: []}, {"bird": 1})
    frame.save(labels.parent / name)
    frame.putpixel((99, 99), tuple(level ^ 64 for level in frame.getpixel((99, 99))))
    frame.save(picture(tmp_path / "pool" / name))
    assert names(select(tmp_path, labels=labels)) == [name]


@pytest.mark.parametrize("with_images", [True, False])
def test_a_batch_without_digests_excludes_its_own_images_alone(tmp_path, with_images):
    picture(tmp_path / "pool/a.png", (640, 480))
    select(tmp_path, "one")
    record = json.loads((tmp_path / "one/batch.json").read_text())
    del record["labels"], record["class_ids"], record["scale"], record["picks"][0]["digest"]
    (tmp_path / "one/batch.json").write_text(json.dumps(record | {"format": 2}))
    if not with_images:
        shutil.rmtree(tmp_path / "one/images")
    other = Image.open(tmp_path / "pool/a.png")
    other.putpixel((9, 9), tuple(level ^ 1 for level in other.getpixel((9, 9))))
    other.save(tmp_path / "pool/b.png")
    batch = select(tmp_path, "two")
    assert (names(batch), reasons(batch)) == (["b.png"], {"a.png": "handed out earlier"})


@pytest.mark.parametrize("modified", [0, 2**32])
def test_labels_that_share_a_batchs_names_are_not_told_apart_by_time(tmp_path, modified):
    pool_of(tmp_path / "pool", "0.jpg")
    picture(tmp_path / "old/0.jpg", seed=9)
    labels = coco_file(tmp_path / "old/labels.json", {"0.jpg": ["car"]})
    select(tmp_path, "one", labels=labels)
    picture(tmp_path / "pool/1.jpg", seed=9)
    picture(tmp_path / "pool/2.jpg", seed=2)
    os.utime(labels, (modified, modified))
    again = {"labels": labels, "earlier": tmp_path / "one"}
    assert names(select(tmp_path, "two", **again)) == ["2.jpg"]

    coco_file(labels, {"0.jpg": ["car", "car"]})
    os.utime(labels, (modified, modified))
    with pytest.raises(AldetError, match=r"could be about .*--image-folder"):
        select(tmp_path, "three", **again)
    assert names(select(tmp_path, "three", **again, image_folders=labels.parent)) == ["2.jpg"]
