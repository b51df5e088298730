import os
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from aldet.commands.inspect import inspect
from aldet.datasets import pixels
from aldet.datasets.examine import validated
from aldet.datasets.raw import Notes, RawBox, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.splits import divide
from aldet.records.errors import AldetError
from tests.making import SHARED, needs_real_data, picture, tiny_settings
from tests.writers import WRITERS, coco, put, random_frames, ultralytics, voc, yolo


def boxes_by_image(frames):
    def key(frame):
        return unicodedata.normalize("NFC", frame.path.name if frame.path else frame.name)

    return {key(f): [(b.category, *np.round(b.corners, 6)) for b in f.boxes] for f in frames}


def read(path):
    return validated(read_labels(path).frames, "the")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", WRITERS)
def test_random_labels_are_read_as_written_from_their_path_or_their_folder(tmp_path, kind, seed):
    frames = random_frames(seed)
    for path in (WRITERS[kind](tmp_path / "data", frames), tmp_path / "data"):
        assert boxes_by_image(read(path)) == boxes_by_image(frames)


@pytest.mark.parametrize("kind", WRITERS)
def test_damaged_files_are_read_or_refused_but_never_crash(tmp_path, kind):
    rng, path = np.random.default_rng(0), WRITERS[kind](tmp_path / "data", random_frames(0, 2))
    files = sorted(f for f in tmp_path.rglob("*") if f.suffix in (".json", ".xml", ".txt", ".yaml"))
    refused = 0
    for _ in range(120):
        file = files[rng.integers(len(files))]
        original = file.read_bytes()
        at = rng.integers(len(original) + 1)
        insert = [b"", b"null", b"-", b'"', b"nan", b"\xff", b"[]", b"1e999", b" ", b"\0"][
            rng.integers(10)
        ]
        file.write_bytes(original[:at] + insert + original[at + rng.integers(6) :])
        try:
            inspect(path, [])
        except AldetError as error:
            refused += str(tmp_path) in str(error)
        file.write_bytes(original)
    assert refused > 10


def one_box(tmp_path, name, content):
    picture(tmp_path / "a.jpg", (200, 100))
    ((box,),) = (frame.boxes for frame in read(put(tmp_path / name, content)))
    return box.corners


def test_polygons_and_turned_boxes_become_upright_boxes(tmp_path):
    assert one_box(tmp_path, "a.txt", "0 .1 .2 .5 .2 .3 .9") == approx((20, 20, 100, 90))
    for shape, expected in {
        'polygon points="20,20;100,20;60,90"': (20, 20, 100, 90),
        'box xtl="40" ytl="40" xbr="80" ybr="60" rotation="90"': (50, 30, 70, 70),
    }.items():
        xml = f'<annotations><image name="a.jpg"><{shape} label="a"/></image></annotations>'
        assert one_box(tmp_path, "cvat.xml", xml) == approx(expected)
    value = {"x": 25, "y": 10, "width": 20, "height": 30, "rotation": 90, "rectanglelabels": ["a"]}
    result = {
        "type": "rectanglelabels",
        "value": value,
        "original_width": 200,
        "original_height": 100,
    }
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}
    assert one_box(tmp_path, "tasks.json", [task]) == approx((20, 10, 50, 50))


def test_only_submitted_label_studio_annotations_count(tmp_path):
    tasks = [
        {"data": {"image": "a.jpg"}, "predictions": [{"result": []}]},
        {"data": {"image": "b.jpg"}, "annotations": [{"result": [], "was_cancelled": True}]},
        {"data": {"image": "c.jpg", "camera": "left"}, "annotations": [{"result": []}]},
    ]
    found = inspect(put(tmp_path / "export.json", tasks), [])
    assert (found["images"], found["attributes"]) == (1, {"camera": {"left": 1}})
    assert found["left_out"] == {"tasks that were skipped or not submitted": 2}


def test_any_image_attribute_is_kept_unless_it_is_a_name(tmp_path):
    frames = [
        replace(frame, attributes={"Camera": "ab"[i % 2], "size": "big", "serial": str(i)})
        for i, frame in enumerate(random_frames(0, 32))
    ]
    found = inspect(coco(tmp_path, frames), [])
    assert found["attributes"] == {"camera": {"a": 16, "b": 16}, "image size": {"big": 32}}
    assert found["left_out"] == {"attribute with over 30 values: serial": 1}


def test_splits_come_from_the_files_and_equal_names_stay_apart(tmp_path):
    for seed, split in enumerate(["train", "val"]):
        frame = RawFrame("1.jpg", Path(), [RawBox("car", (0, 0, 9, 9))], size=(40 + seed, 40))
        content = coco(tmp_path / split, [frame], first_id=seed).read_text()
        put(tmp_path / f"data/annotations/instances_{split}2017.json", content)
        picture(tmp_path / f"data/{split}2017/1.jpg", frame.size, seed)
    found = [(frame.split, frame.path.parent.name) for frame in read(tmp_path / "data")]
    assert found == [("train", "train2017"), ("val", "val2017")]


def test_a_name_that_fits_two_images_is_refused(tmp_path):
    frame = replace(random_frames(0)[0], name="a.jpg")
    path = coco(tmp_path, [frame])
    (tmp_path / "images/a.jpg").unlink()
    for seed in (1, 2):
        picture(tmp_path / f"images/camera{seed}/a.jpg", frame.size, seed)
    with pytest.raises(AldetError, match=r"could mean .*camera"):
        read(path)


def test_a_yolo_image_without_a_text_file_is_empty_only_where_a_split_lists_it(tmp_path):
    frames = [replace(f, boxes=f.boxes[: 1 - i]) for i, f in enumerate(random_frames(0, 2))]
    listed = inspect(ultralytics(tmp_path / "a", frames), [])
    assert (listed["images"], list(listed["notes"].values())) == (2, [1])
    path = yolo(tmp_path / "b", frames[:1])
    picture(tmp_path / "b/images/unlabelled.jpg")
    bare = inspect(path, [])
    assert (bare["images"], bare["left_out"]) == (1, {"images that the labels omit": 1})


@pytest.mark.parametrize(
    ("writer", "mistake", "message"),
    [
        (coco, lambda x1, y1, x2, y2: (x1, y1, x1 + x2, y1 + y2), "corners were given"),
        (voc, lambda x1, y1, x2, y2: (x1, y1, x2 - x1, y2 - y1), "width and height were given"),
        (
            coco,
            lambda a, b, c, d: ((a + c) / 2, (b + d) / 2, (3 * c - a) / 2, (3 * d - b) / 2),
            "centre",
        ),
        (coco, lambda *corners: tuple(value / 120 for value in corners), "Multiply fractions"),
    ],
)
def test_boxes_in_another_convention_are_refused(tmp_path, writer, mistake, message):
    frames = [
        replace(frame, boxes=[box._replace(corners=mistake(*box.corners)) for box in frame.boxes])
        for frame in random_frames(0, 40)
    ]
    with pytest.raises(AldetError, match=message):
        inspect(writer(tmp_path, frames), [])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "0 .5 .5 .1 .1\n0 50 50 10 10", r"a\.txt, line 2: coordinates must be fractions"),
        ("a.txt", "0 0,5 0,5 0,1 0,1", "numbers with points"),
        ("a.txt", "0 .5 .5 .1 .1 .9", "it has 6 numbers"),
        ("a.json", '{"images": [], "categories": [], "annotations": [{"image_id": 3}]}', "image 3"),
        ("a.json", "[" * 2_000_000, "nested too deeply"),
        ("a.xml", "<annotations>" + "<a>" * 200, "nested too deeply"),
        ("a.yaml", "names: " + "[" * 5000, "nested too deeply"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("a.yaml", "train: images", "neither `names` nor `nc`"),
        ("a.csv", "x", "no known format"),
    ],
    ids=range(10),
)
def test_a_faulty_file_gets_its_place_and_remedy(tmp_path, name, content, message):
    with pytest.raises(AldetError, match=message):
        inspect(put(tmp_path / name, content), [])


def test_a_folder_with_several_label_sets_lists_them(tmp_path):
    coco(tmp_path, random_frames(0))
    voc(tmp_path, random_frames(0))
    with pytest.raises(AldetError, match=r"(?s)several sets.*instances\.json.*xml"):
        read(tmp_path)


def test_limits_on_file_size_and_pixels(tmp_path, monkeypatch):
    os.truncate(put(tmp_path / "huge.json", "["), 5 * 10**9)
    with pytest.raises(AldetError, match="over the limit of 4,000 MB"):
        read(tmp_path / "huge.json")
    monkeypatch.setattr(pixels, "MAX_PIXELS", 100)
    with pytest.raises(AldetError, match="megapixels"):
        read(coco(tmp_path, random_frames(0)))


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "LA", "CMYK", "I;16", "12 bits", "F"])
def test_every_kind_of_image_gives_the_same_pixels(tmp_path, mode):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    deep = {
        "I;16": grey * np.uint16(257),
        "12 bits": grey * np.uint16(16),
        "F": grey / np.float32(255),
    }
    image = Image.fromarray(deep[mode]) if mode in deep else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "a.tif")
    assert (
        np.abs(pixels.load(tmp_path / "a.tif", [16, 16]) - grey[..., None].astype(int)).max() <= 1
    )


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_video_stays_within_one_split(shuffle):
    frames = [RawFrame(f"drive{i % 5}_{i:03}.jpg", Path(), []) for i in range(40)]
    frames.append(RawFrame("drive1_999.jpg", Path(), [], split="val"))
    settings = tiny_settings(split={"test": 10, "shuffle": shuffle, "group": "video"}).split
    splits = divide(RawData("", frames, Notes()), settings)
    videos = [video for split in splits.values() for video in {f.name[:6] for f in split}]
    assert (len(videos), len(set(videos)), len(splits["test"])) == (5, 5, 10)


@needs_real_data
def test_the_four_formats_of_voc100_give_the_same_273_boxes():
    def table(path):
        frames = sorted(read(SHARED / "voc100" / path), key=lambda frame: frame.path)
        return [(f.path.name, box) for f in frames for box in f.boxes]

    reference = table("voc")
    assert len(reference) == 273
    for path in ("coco.json", "yolo", "cvat/annotations.xml"):
        left = table(path)
        for image, box in reference:
            same = (image, box.category, approx(box.corners, abs=1.001))
            left.pop([(i, b.category, b.corners) for i, b in left].index(same))
        assert left == []
    assert inspect(SHARED / "voc100/voc", [])["crowd_or_difficult_boxes"] == 38


ROW = "0 .5 .5 .5 .5"
XML = "<annotation></annotation>"


@pytest.mark.parametrize(
    ("files", "given", "expected"),
    [
        (
            ["license_plate.jpg", "license_plate.txt", "LICENSE.txt"],
            "",
            {"license_plate.jpg": (None, 1)},
        ),
        (
            [
                "Annotations/a/1.xml",
                "Annotations/b/1.xml",
                "JPEGImages/a/1.jpg",
                "JPEGImages/b/1.jpg",
                ("ImageSets/Main/Test.txt", "b/1"),
            ],
            "",
            {"JPEGImages/a/1.jpg": ("train", 0), "JPEGImages/b/1.jpg": ("test", 0)},
        ),
        (
            [
                "a/images/1.jpg",
                "a/labels/1.txt",
                "b/images/1.jpg",
                "b/images/2.jpg",
                "b/labels/2.txt",
                ("lists/train.txt", "a/images/1.jpg"),
                ("lists/val.txt", "b/images/1.jpg\nb/images/2.jpg"),
                ("data.yaml", "{train: lists/train.txt, val: lists/val.txt, names: [x]}"),
            ],
            "",
            {
                "a/images/1.jpg": ("train", 1),
                "b/images/1.jpg": ("val", 0),
                "b/images/2.jpg": ("val", 1),
            },
        ),
        (
            [
                "train/images/old.jpg",
                "train/labels/old.txt",
                "v2/train/images/A.JPG",
                "v2/train/labels/a.txt",
                ("v2/data.yaml", "{train: ../train/images, names: [x]}"),
            ],
            "v2",
            {"v2/train/images/A.JPG": ("train", 1)},
        ),
        (
            ["test_track/1.jpg", "test_track/1.xml", "valid/1.jpg", "valid/1.xml"],
            "",
            {"test_track/1.jpg": (None, 0), "valid/1.jpg": ("val", 0)},
        ),
        (
            [
                "train2017/1.jpg",
                "val2017/1.jpg",
                ("annotations/my_val2017.json", [{"name": "1.jpg"}]),
            ],
            "annotations/my_val2017.json",
            {"val2017/1.jpg": ("val", 0)},
        ),
        (
            ["images/train/1.jpg", "images/val/1.jpg", "labels/val/1.txt"],
            "labels/val",
            {"images/val/1.jpg": (None, 1)},
        ),
    ],
)
def test_layouts_with_repeated_or_misleading_names(tmp_path, files, given, expected):
    for seed, file in enumerate(files):
        if isinstance(file, tuple):
            put(tmp_path / file[0], file[1])
        elif file.lower().endswith(".jpg"):
            picture(tmp_path / file, seed=seed)
        else:
            put(tmp_path / file, ROW if file.endswith(".txt") else XML)
    frames = read(tmp_path / given)
    assert {str(f.path.relative_to(tmp_path)): (f.split, len(f.boxes)) for f in frames} == expected


@pytest.mark.parametrize("name", ["v{}_mp4-{:04}_jpg.rf.{:x}f.jpg", "camera{}/frame_{:04}.jpg"])
def test_videos_are_told_from_common_names(name):
    names = [name.format(i % 3, i, 977 * i) for i in range(12)]
    data = RawData("", [RawFrame(each, Path(), [], path=Path(each)) for each in names], Notes())
    divide(data, tiny_settings(split={"test": 2, "shuffle": True, "group": "video"}).split)
    assert "Note: 3 groups by video" in data.notes.lines()


def test_class_names_that_look_alike_are_one_class_or_a_fault(tmp_path):
    def found(*names):
        boxes = [RawBox(name, (0.0, 0, 9, 9)) for name in names]
        path = WRITERS["scalabel"](tmp_path, [RawFrame("a.jpg", Path(), boxes, size=(40, 40))])
        return inspect(path, [])

    alike = found("café x", "cafe\u0301\xa0x ", "\x1b[32mcafé x\x1b[0m\0")
    assert (alike["classes"], alike["faults"]) == ({"café x": 3}, [])
    assert found("Car", "car", "a", "A")["faults"] == ["the labels have both 'Car' and 'car'"]
