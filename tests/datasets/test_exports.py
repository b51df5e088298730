"""What particular tools write, and splits that must not vanish."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from aldet.commands.inspect import inspect
from aldet.datasets.classes import class_map
from aldet.datasets.examine import validated
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import RawBox, RawFrame
from aldet.datasets.recognise import read_labels
from aldet.datasets.table import tabulate
from aldet.records.errors import AldetError
from tests.making import picture
from tests.writers import WRITERS, coco, put

ROW = "0 .5 .5 .5 .5"


def boxes(path):
    data = read_labels(path)
    frames = validated(data.frames, "the")
    return tabulate(frames, class_map("data", frames), data.notes).boxes.round(6).tolist()


def coco_file(tmp_path, annotation=None, images=({},), **more):
    picture(tmp_path / "a.jpg")
    content = {
        "images": [{"id": i, "file_name": "a.jpg"} | each for i, each in enumerate(images)],
        "categories": [{"id": 1, "name": "NaN"}],
        "annotations": [
            {"image_id": 0, "category_id": 1, "bbox": [16, 14, 32, 8]} | (annotation or {})
        ],
    }
    return put(tmp_path / "labels.json", content | more)


def region(to_name="image", labels=("a",)):
    value = {"x": 25, "y": 25, "width": 50, "height": 50, "rectanglelabels": labels}
    return {"type": "rectanglelabels", "to_name": to_name, "value": value}


def task(data, *results):
    return {"id": 14287, "data": data, "annotations": [{"result": results}]}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_box_drawn_backwards_is_a_box(tmp_path, kind):
    drawn = [RawBox("car", (3.0, 6.0, 30.0, 21.0)), RawBox("car", (30.0, 21.0, 3.0, 6.0))]
    found = boxes(WRITERS[kind](tmp_path, [RawFrame("a.jpg", Path(), drawn, size=(60, 30))]))
    # The writers of formats with inclusive corners shift a backwards box's edges by a pixel.
    slack = 1 if kind in ("voc", "scalabel") else 0
    assert found == [[3, 6, 30, 21], approx([3, 6, 30, 21], abs=slack)]


def test_cvats_rotation_in_coco_and_voc(tmp_path):
    assert boxes(coco_file(tmp_path, {"attributes": {"rotation": 90.0}})) == [[28, 2, 36, 34]]
    corners = "<xmin>16</xmin><ymin>14</ymin><xmax>48</xmax><ymax>22</ymax>"
    turn = (
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    )
    xml = (
        f"<annotation><object><name>a</name><bndbox>{corners}</bndbox>{turn}</object></annotation>"
    )
    assert boxes(put(tmp_path / "a.xml", xml)) == [[28, 2, 36, 34]]


def test_coco_as_python_writes_it(tmp_path):
    found = inspect(coco_file(tmp_path, {"area": float("nan"), "iscrowd": 0.0}), [])
    assert (found["classes"], found["crowd_or_difficult_boxes"]) == ({"NaN": 1}, 0)
    assert inspect(coco_file(tmp_path, {"iscrowd": 1.0}), [])["crowd_or_difficult_boxes"] == 1
    with pytest.raises(AldetError, match="the annotation with the id 77: a bbox is"):
        inspect(coco_file(tmp_path, {"id": 77, "bbox": [1, 2]}), [])


def test_stated_videos_and_originals(tmp_path):
    images = [{"video_id": 1}, {"video_id": 2}, {"extra": {"name": "cell.png"}}, {}]
    path = coco_file(tmp_path, images=images, videos=[{"id": 1, "name": "drive"}])
    assert [f.video for f in read_labels(path).frames] == [
        "drive",
        f"2 of {path}",
        "cell.png",
        None,
    ]
    tasks = "<task><id>1</id><mode>interpolation</mode><source>v.mp4</source></task>"
    tasks += "<task><id>2</id><mode>annotation</mode></task>"
    frames = '<image name="a" task_id="1"/><image name="b" task_id="2"/>'
    xml = (
        f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{frames}</annotations>"
    )
    assert [f.video for f in read_labels(put(tmp_path / "c.xml", xml)).frames] == ["v.mp4", None]


def test_label_studio_boxes_go_to_the_image_that_they_were_drawn_on(tmp_path):
    data = {"left": "l.jpg", "right": "r.jpg", "preview": "p.jpg"}
    tasks = [task(data, region("right"), region("left"), region("right"))]
    frames = read_labels(put(tmp_path / "a.json", tasks)).frames
    assert [(f.name, len(f.boxes)) for f in frames] == [("l.jpg", 1), ("r.jpg", 2)]
    with pytest.raises(AldetError, match=r"task 14287 has the images left and right"):
        read_labels(put(tmp_path / "a.json", [task(data, region("first"))]))


def test_a_label_studio_region_without_a_class_is_counted(tmp_path):
    tasks = [task({"image": "a.jpg"}, region(), region(labels=[]))]
    found = inspect(put(tmp_path / "a.json", tasks), [])
    assert (found["boxes"], found["left_out"]) == (1, {"regions without a class": 1})


def test_names_are_found_again_after_an_upload():
    index = FileIndex(map(Path, ["Shot (4).png", "1.png", "a b.png", "a_b.png", "0a1b2c3d-x.png"]))
    assert index.find("images/9c8d7e6f-Shot_4.png") == Path("Shot (4).png")
    assert index.find("x.png") == Path("0a1b2c3d-x.png")
    assert [index.find(n) for n in ("20240131-1.png", "Shot_4.png", "ffffffff-x.png")] == [None] * 3
    with pytest.raises(AldetError, match="could mean"):
        index.find("9c8d7e6f-a_b.png")


def test_labelme_shapes(tmp_path):
    picture(tmp_path / "test.jpg")
    shapes = [
        {"shape_type": "circle", "points": [[20, 20], [23, 24]]},
        {"shape_type": "polygon", "points": [[1, 1], [5, 1], [3, 4]], "group_id": 0},
        {"shape_type": "polygon", "points": [[9, 2], [12, 2], [9, 8]], "group_id": 0},
        {"shape_type": "point", "points": [[9, 2]]},
    ]
    content = {"imagePath": "..\\old.jpg", "shapes": [{"label": "a"} | each for each in shapes]}
    assert boxes(put(tmp_path / "test.json", content)) == [[15, 15, 25, 25], [1, 1, 12, 8]]
    assert inspect(tmp_path, [])["splits"] == {}


@pytest.mark.parametrize(
    ("config", "splits", "left_out"),
    [
        (
            "validation: images/b, test: images/c",
            {"val": 1},
            "test images, since that split has no",
        ),
        ("val: [images/b/b.jpg, images/c/c.jpg]", {"val": 2}, None),
        ("val: images/b", {"val": 1}, "images that no split lists, in images/c"),
        ("val: [images/b, images/c], eval: labels", {"val": 2}, "not train, val or test: eval"),
        ("val: [images/b, images/c], test: ../test/images", {"val": 2}, "does not exist"),
    ],
)
def test_no_split_of_a_data_yaml_vanishes_uncounted(tmp_path, config, splits, left_out):
    for seed, name in enumerate("abc"):
        picture(tmp_path / f"images/{name}/{name}.jpg", seed=seed)
    for name in "ab":
        put(tmp_path / f"labels/{name}/{name}.txt", ROW)
    found = inspect(put(tmp_path / "data.yaml", f"{{nc: 2, train: images/a, {config}}}"), [])
    assert (found["splits"], found["classes"]) == ({"train": 1} | splits, {"0": 2, "1": 0})
    assert [left_out in line for line in found["left_out"]] == [True] * bool(left_out)


def test_the_rows_of_an_image_called_train_are_no_list(tmp_path):
    picture(tmp_path / "train.jpg")
    assert boxes(put(tmp_path / "train.txt", ROW).parent) == [[16, 9, 48, 27]]


def test_a_coco_test_split_without_boxes_is_unlabelled(tmp_path):
    frame = RawFrame("a.jpg", Path(), [RawBox("car", (3, 3, 9, 9))], size=(40, 40))
    coco(tmp_path / "train", [frame])
    coco(tmp_path / "test", [replace(frame, boxes=[])])
    found = inspect(tmp_path, [])
    assert (found["splits"], list(found["left_out"].values())) == ({"train": 1}, [1])


def test_voc2012_with_its_unlabelled_test_archive(tmp_path):
    for name in ("a", "action"):
        picture(tmp_path / f"JPEGImages/{name}.jpg")
        put(tmp_path / f"Annotations/{name}.xml", "<annotation/>")
    put(tmp_path / "ImageSets/Main/test.txt", "action\nb\nc")
    found = inspect(tmp_path, [])
    assert found["splits"] == {"train": 1}
    assert found["left_out"]["test images without public labels"] == 3


@pytest.mark.parametrize(
    ("labels", "images", "given"),
    [("100k", "100k", ""), ("100k", "100k", "100k"), ("labels/100k", "images/100k", "labels/100k")],
)
def test_bdd100ks_own_test_labels_are_never_used(tmp_path, labels, images, given):
    label = {"category": "car", "box2d": {"x1": 3, "y1": 3, "x2": 9, "y2": 9}}
    for split in ("train", "val", "test"):
        picture(tmp_path / images / split / f"{split}1.jpg")
        content = {"name": f"{split}1", "frames": [{"objects": [label]}]}
        put(tmp_path / labels / split / f"{split}1.json", json.dumps(content))
    found = inspect(tmp_path / given, [])
    assert (found["splits"], found["faults"]) == ({"train": 1, "val": 1}, [])
    assert found["left_out"]["label files of BDD100K's own test split"] == 1


@pytest.mark.parametrize("start", ["", ROW])
@pytest.mark.parametrize("given", ["", "labels", "labels/a.txt"])
def test_a_yolo_text_file_past_the_limit(tmp_path, start, given):
    os.truncate(put(tmp_path / "labels/a.txt", start), 201 * 10**6)
    with pytest.raises(AldetError, match="over the limit of 200 MB"):
        read_labels(tmp_path / given)
