import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from aldet.datasets.formats.scalabel import read_scalabel
from aldet.datasets.pixels import checked_size, load
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.splits import divide, make_splits
from aldet.records.errors import AldetError
from aldet.study.preset import preset_settings
from tests.making import SHARED, needs_real_data, picture, tiny_settings
from tests.writers import put

SPLIT = tiny_settings(split={"test": 1, "shuffle": False, "group": None}).split


def label(category="car", x1=10, y1=5, x2=29, y2=14, **attributes):
    box = {"x1": x1, "y1": y1, "x2": x2, "y2": y2}
    return {"category": category, "box2d": box, "attributes": attributes}


def bdd(root, *first, labels="labels/det_20/det_train.json", images="images/100k/train"):
    """The given frames, then one for the pool and one for the test split."""
    frames = [*first, {"labels": [label()]}, {"labels": [label()]}]
    frames = [{"name": f"f{i}.jpg"} | frame for i, frame in enumerate(frames)]
    for i in range(len(frames)):
        picture(root / images / f"f{i}.jpg")
    (root / labels).parent.mkdir(parents=True, exist_ok=True)
    if labels.endswith(".json"):
        (root / labels).write_text(json.dumps(frames))
        return root
    (root / labels).mkdir(exist_ok=True)
    for i, frame in enumerate(frames):
        single = {"name": f"f{i}", "frames": [{"objects": frame["labels"]}]}
        (root / labels / f"f{i}.json").write_text(json.dumps(single))
    return root


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("labels/det_20/det_train.json", "images/100k/train"),
        ("bdd100k/labels/bdd100k_labels_images_train.json", "bdd100k/images/100k/train"),
        ("a/bdd100k/labels/det_20/det_train.json", "b/bdd100k/images/100k/train/trainA"),
        ("labels/100k/train", "images/100k/train"),
        ("100k/train", "100k/train"),
    ],
)
def test_the_usual_layouts(tmp_path, labels, images):
    splits = make_splits(bdd(tmp_path, labels=labels, images=images), "paper", SPLIT)
    assert (splits.labels["pool"].ids, splits.labels["test"].ids) == (["f0"], ["f1"])
    assert splits.labels["pool"].boxes.tolist() == [[10, 5, 30, 15]]
    assert len(splits.manifest.classes) == 13


def test_the_papers_split_sizes():
    frames = [
        RawFrame(str(i), Path(), [], split="train" if i < 69_863 else "val") for i in range(79_863)
    ]
    data = RawData("BDD100K", frames, Notes())
    splits = divide(data, preset_settings("bdd100k").split)
    assert {k: len(v) for k, v in splits.items()} == {"pool": 59_863, "test": 10_000, "val": 10_000}
    assert splits["test"] == frames[59_863:69_863]


def test_empty_frames_are_kept_and_omitted_images_are_counted(tmp_path):
    bdd(tmp_path, {}, {"labels": None}, {"labels": [{"category": "lane", "poly2d": []}]})
    picture(tmp_path / "images/100k/train/omitted.jpg")
    picture(tmp_path / "images/100k/test/official.jpg")
    splits = make_splits(tmp_path, "paper", SPLIT)
    assert splits.labels["pool"].ids == ["f0", "f1", "f2", "f3"]
    assert splits.manifest.unlabelled == ["images/100k/test/official.jpg"]
    assert +splits.notes.left_out == {
        "train images that the labels omit": 1,
        "labels without a box, such as lanes": 1,
    }


@pytest.mark.parametrize(
    ("class_set", "expected"),
    [
        ("paper", ["pedestrian", "bicycle", "motorcycle", "trailer", "car"]),
        ("official", ["pedestrian", "bicycle", "motorcycle", "ignored truck", "car"]),
        ("three", ["person", "bike", "bike", "vehicle"]),
    ],
)
def test_class_sets_and_the_2018_names(tmp_path, class_set, expected):
    bdd(tmp_path, {"labels": [label(name) for name in ("person", "bike", "motor", "trailer")]})
    pool = make_splits(tmp_path, class_set, SPLIT).labels["pool"]
    names = zip(pool.crowd.tolist(), pool.classes, strict=True)
    assert ["ignored " * crowd + pool.class_names[i] for crowd, i in names] == expected


def test_boxes_are_clipped_turned_round_or_dropped_and_counted(tmp_path):
    boxes = [label(x2=999, Occluded="True"), label(x1=40), label(x1=70, x2=80)]
    splits = make_splits(bdd(tmp_path, {"labels": boxes}), "paper", SPLIT)
    pool = splits.labels["pool"]
    assert pool.targets(0)[0].tolist() == [[10, 5, 64, 15], [29, 5, 41, 15]]
    assert ({k: v.tolist() for k, v in pool.flags.items()}, pool.attributes) == (
        {"occluded": [1, -1, -1]},
        {},
    )
    assert list((+splits.notes.left_out).values()) == [1]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"labels": [label("zeppelin")]}, "f0.jpg has a 'zeppelin'"),
        ({"name": "gone.jpg"}, "gone.jpg is missing"),
        ({"name": "f2.jpg"}, "listed twice"),
        ({"name": None}, r"frame at position 1: Expected `str`"),
        ({"labels": [label(x1="left")]}, r"frame at position 1: .*labels\[0\].box2d.x1"),
        ({"labels": [label(x1="nan")]}, "four finite numbers"),
    ],
)
def test_faulty_labels_are_named(tmp_path, frame, message):
    with pytest.raises(AldetError, match=message):
        make_splits(bdd(tmp_path, frame), "paper", SPLIT)


@pytest.mark.parametrize("kept", [0, 0.95])
def test_a_cut_off_image_is_found(tmp_path, kept):
    file = bdd(tmp_path) / "images/100k/train/f0.jpg"
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(AldetError, match=r"f0\.jpg is broken"):
        make_splits(tmp_path, "paper", SPLIT)


def voc(root, size="<width>64</width><height>36</height>"):
    corners = "<xmin>11</xmin><ymin>6</ymin><xmax>30</xmax><ymax>15.0</ymax>"
    cell = f"<object><name> RBC </name><truncated>1</truncated><bndbox>{corners}</bndbox></object>"
    for folder in ("Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for name in ("train", "val", "test"):
        picture(root / "JPEGImages" / f"{name}.JPG")
        text = f"<annotation><filename>old.jpg</filename><size>{size}</size>{cell}</annotation>"
        (root / "Annotations" / f"{name}.xml").write_text(text)
        (root / "ImageSets/Main" / f"{name}.txt").write_text(f"\ufeff{name} \r\n\r\n", "utf-8")


@pytest.mark.parametrize("below", ["", "BCCD"])
def test_voc_keeps_its_own_splits(tmp_path, below):
    voc(tmp_path / below)
    labels = make_splits(tmp_path, "data", SPLIT).labels
    assert [labels[split].ids for split in ("pool", "val", "test")] == [
        ["train"],
        ["val"],
        ["test"],
    ]
    assert labels["pool"].boxes.tolist() == [[10, 5, 30, 15]]
    assert (labels["pool"].class_names, list(labels["pool"].flags)) == (["RBC"], ["truncated"])


def test_labels_drawn_on_another_size_are_refused(tmp_path):
    voc(tmp_path, "<width>36</width><height>64</height>")
    with pytest.raises(AldetError, match=r"64x36 when upright, but .* was drawn on 36x64"):
        make_splits(tmp_path, "data", SPLIT)


def test_xml_entities_are_not_expanded(tmp_path):
    voc(tmp_path)
    file = tmp_path / "Annotations/train.xml"
    file.write_text('<!DOCTYPE a [<!ENTITY e "RBC">]>' + file.read_text().replace("RBC", "&e;"))
    with pytest.raises(AldetError, match=r"train\.xml is not valid XML"):
        make_splits(tmp_path, "data", SPLIT)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_images_are_upright(tmp_path, suffix):
    (exif := Image.Exif())[0x0112] = 6
    picture(path := tmp_path / f"turned.{suffix}", exif=exif)
    assert checked_size(path) == (36, 64)
    assert load(path, [64, 64]).shape == (64, 36, 3)


def test_16_bit_images_are_scaled(tmp_path):
    Image.fromarray(np.full((8, 8), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    assert np.unique(load(tmp_path / "deep.png", [8, 8])).tolist() == [128]


@needs_real_data
def test_bccd():
    splits = make_splits(SHARED / "bccd", "data", preset_settings("bccd").split)
    assert [len(splits.labels[name].ids) for name in ("pool", "val", "test")] == [205, 87, 72]
    assert sum(len(labels.boxes) for labels in splits.labels.values()) == 4888 - 2


@needs_real_data
@pytest.mark.parametrize("name", ["official_frame_a.json", "official_frame_b.json"])
def test_official_frames(name):
    (frame,) = read_scalabel(SHARED / "bdd100k-native" / name, Notes())
    assert set(frame.attributes) == {"weather", "scene", "timeofday"}
    assert {box.occluded for box in frame.boxes} == {False, True}


@pytest.mark.parametrize(
    ("points", "shape"), [(".25 .35 .33 .45", [2, 2]), (".25 .35 2 0 0 0", [2, 3])]
)
def test_keypoints_are_not_taken_for_a_polygon(tmp_path, points, shape):
    picture(tmp_path / "images/a.png", (100, 100), 0)
    put(tmp_path / "labels/a.txt", f"0 .3 .4 .2 .2 {points}")
    with pytest.raises(AldetError, match="kpt_shape"):
        read_labels(tmp_path)
    put(tmp_path / "data.yaml", f"train: images\nnames: [hand]\nkpt_shape: {shape}")
    assert read_labels(tmp_path).frames[0].boxes[0].corners == pytest.approx((0.2, 0.3, 0.4, 0.5))


def test_the_images_of_a_split_without_a_label_file_are_counted(tmp_path):
    for name in ("train/a.png", "test/b.png", "test/c.png", "docs/logo.png"):
        picture(tmp_path / name, (40, 40), 0)
    put(tmp_path / "train/a.txt", "0 .5 .5 .2 .2")
    assert read_labels(tmp_path).notes.lines() == ["Left out: 2 images that the labels omit"]


def test_a_turned_ellipse_gets_the_box_that_touches_it(tmp_path):
    shape = '<ellipse label="a" cx="20" cy="20" rx="7" ry="1" rotation="45"/>'
    file = put(
        tmp_path / "a.xml", f'<annotations><image name="a.png">{shape}</image></annotations>'
    )
    assert read_labels(file).frames[0].boxes[0].corners == pytest.approx((15, 15, 25, 25))
