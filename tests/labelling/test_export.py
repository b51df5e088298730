import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from typer.testing import CliRunner

from aldet import api
from aldet.commands.cli.app import app
from aldet.datasets.examine import validated
from aldet.datasets.frames import frame_name
from aldet.datasets.raw import RawBox, RawFrame
from aldet.datasets.recognise import read_labels
from aldet.export import yolo
from aldet.export.data_set import export
from aldet.records.errors import AldetError
from tests import writers
from tests.labelling.making import coco_file, pool_of
from tests.making import picture
from tests.writers import put

both_formats = pytest.mark.parametrize("form", ["yolo", "coco"])


def photo(path, seed):
    """Noise: no two count as frames of one clip."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (48, 48), np.uint8)).save(path)


def labelled(path, seeds, classes=None, name="car", **fields):
    """A COCO file of one box an image. `fields` are functions of an image's seed."""
    for seed in seeds:
        photo(path.parent / f"{seed}.png", seed)
    content = json.loads(coco_file(path, {f"{s}.png": [name] for s in seeds}, classes).read_text())
    for image, seed in zip(content["images"], seeds, strict=True):
        image |= {key: value(seed) for key, value in fields.items()}
    return put(path, content)


def read(folder):
    return {f.path.stem: f for f in validated(read_labels(folder).frames, "the exported")}


def in_split(folder, split):
    return {int(name) for name, frame in read(folder).items() if frame.split == split}


def files(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@both_formats
def test_several_formats_are_merged_and_read_back_unchanged(tmp_path, form):
    frames = writers.random_frames(1, 9)
    frames[4] = replace(frames[4], boxes=[])
    tools = [writers.ultralytics, writers.label_studio, writers.voc]
    labels = [tool(tmp_path / tool.__name__, frames[n::3]) for n, tool in enumerate(tools)]
    before = files(tmp_path)
    options = [f"--labels={path}" for path in labels] + [f"--format={form}"]
    output = CliRunner().invoke(app, ["export", *options, f"--out={tmp_path}/data"]).output
    assert "Wrote 9 images" in output
    assert before.items() <= files(tmp_path).items()
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    assert read_labels(moved).classes.ids == {name: n for n, name in enumerate(writers.CLASSES)}
    assert read_labels(moved).notes.lines() == []
    found = {name.rpartition("_")[2]: frame for name, frame in read(moved).items()}
    assert {frame.split for frame in found.values()} == {"train", "val"}
    for number, frame in enumerate(frames):
        again = found[str(number)]
        assert [box.category for box in again.boxes] == [box.category for box in frame.boxes]
        for ours, theirs in zip(frame.boxes, again.boxes, strict=True):
            assert theirs.corners == pytest.approx(ours.corners, abs=1e-3)
    export([moved], tmp_path / "again", form)
    again = read(tmp_path / "again")
    for name, frame in read(moved).items():
        assert (again[name].split, again[name].key) == (frame.split, frame.key)
        assert again[name].path.read_bytes() == frame.path.read_bytes()


def test_coco_keeps_ids_and_yolo_counts_from_zero(tmp_path):
    first = labelled(tmp_path / "a/a.json", [1, 2], {"car": 3, "no": 7, "1e3": 1, "a: #b": 90})
    second = labelled(tmp_path / "b/b.json", [3, 4, 5], {"tram": 3}, "tram")
    done = export([first, second], tmp_path / "coco", "coco", val=0)
    ids = {"car": 3, "no": 7, "1e3": 1, "a: #b": 90, "tram": 91}
    assert (read_labels(tmp_path / "coco").classes.ids, done.renumbered) == (ids, {"tram": 3})
    keys = {name: frame.key for name, frame in read(tmp_path / "coco").items()}
    assert keys == {"1": "0", "2": "1", "3": "3", "4": "4", "5": "2"}
    export([first, second], tmp_path / "yolo", "yolo", val=0)
    config = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())
    assert config == {"train": "images/train", "val": "images/train", "names": dict(enumerate(ids))}
    assert (tmp_path / "yolo/labels/train/3.txt").read_text().startswith("4 0.375")


def test_yolo_keeps_ids_that_it_can_hold(tmp_path):
    backwards = labelled(tmp_path / "a/a.json", [1], {"car": 1, "bus": 0})
    assert export([backwards], tmp_path / "one", "yolo").class_ids == {"bus": 0, "car": 1}
    photo(tmp_path / "b/images/1.png", 1)
    put(tmp_path / "b/labels/1.txt", "10 .5 .5 .2 .2\n2 .5 .5 .4 .4")
    export([tmp_path / "b"], tmp_path / "two", "yolo")
    assert (tmp_path / "two/labels/train/1.txt").read_text().split()[::5] == ["10", "2"]


@both_formats
def test_crowds_and_difficult_boxes_are_marked_or_left_out(tmp_path, form):
    content = json.loads(labelled(tmp_path / "a/a.json", [1], camera=str).read_text())
    (plain,) = content["annotations"]
    marks = [{"iscrowd": 1}, {"attributes": {"difficult": 1, "occluded": True}}]
    content["annotations"] += [plain | mark for mark in marks] + [plain | {"bbox": [40, 40, 9, 9]}]
    done = export([put(tmp_path / "a/a.json", content)], tmp_path / "data", form)
    frame = read(tmp_path / "data")["1"]
    assert frame.boxes[-1].corners == pytest.approx((40, 40, 48, 48), abs=1e-3)
    if form == "yolo":
        assert len(frame.boxes) == 2
        assert "Left out: 2 crowds and difficult boxes, which YOLO cannot mark" in done.notes
    else:
        flags = [(box.crowd, box.difficult, box.occluded) for box in frame.boxes[1:3]]
        assert flags == [(True, False, None), (False, True, True)]
        assert frame.attributes == {"camera": "1"}


def test_a_correction_counts_and_the_image_keeps_its_split(tmp_path):
    labelled(tmp_path / "a/train.json", [1, 2])
    labelled(tmp_path / "a/val.json", [3])
    labelled(tmp_path / "a/test.json", [4])
    (tmp_path / "b").mkdir()
    shutil.copy(tmp_path / "a/3.png", tmp_path / "b/other name.png")
    photo(tmp_path / "b/5.png", 5)
    later = coco_file(tmp_path / "b/b.json", {"other name.png": ["bus"], "5.png": ["car"]})
    export([tmp_path / "a", later], out := tmp_path / "data", "coco")
    assert [in_split(out, split) for split in ("train", "val", "test")] == [{1, 2, 5}, {3}, {4}]
    assert [box.category for box in read(out)["3"].boxes] == ["bus"]


@both_formats
def test_every_image_gets_its_own_name(tmp_path, form):
    names = ["x/1.png", "y/1.png", "y/1.jpg", "x/classes.png", "x/A.jfif", "y/a.png"]
    for seed, name in enumerate(names):
        photo(tmp_path / "in" / name, seed)
    labels = coco_file(tmp_path / "in/a.json", {n: ["car"] * (i + 1) for i, n in enumerate(names)})
    export([labels], tmp_path / "data", form)
    found = sorted(read(tmp_path / "data").values(), key=lambda frame: len(frame.boxes))
    expected = ["1.png", "y_1.png", "y_1_2.jpg", "x_classes.png", "A.jpg", "y_a.png"]
    assert [frame.path.name for frame in found] == expected


@both_formats
def test_a_trainer_sees_each_image_as_it_was_labelled(tmp_path, form):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = picture(tmp_path / "in/turned.jpg", (64, 36), exif=exif)
    Image.fromarray(np.full((40, 40), 1023, np.uint16)).save(tmp_path / "in/deep.png")
    Image.new("RGBA", (40, 40)).save(tmp_path / "in/clear.png")
    boxes = {name: ["car"] for name in ("turned.jpg", "deep.png", "clear.png")}
    export([coco_file(tmp_path / "in/a.json", boxes)], tmp_path / "data", form)
    found = read(tmp_path / "data")
    assert found["turned"].size == (36, 64)
    if form == "yolo":
        assert found["turned"].path.read_bytes() == turned.read_bytes()
    else:
        upright = np.rot90(Image.open(turned), -1)
        assert np.array_equal(Image.open(found["turned"].path), upright)
    for name in ("deep", "clear"):
        assert Image.open(found[name].path).getcolors() == [(1600, (255, 255, 255))]


def test_a_drawn_val_split_holds_whole_clips_and_stays_as_rounds_are_added(tmp_path):
    def clip(seed):
        return f"clip{seed % 10}"

    first = labelled(tmp_path / "a/a.json", range(20), video=clip)
    export([first], tmp_path / "one", "yolo")
    val = in_split(tmp_path / "one", "val")
    assert (len(val), len(set(map(clip, val)))) == (4, 2)
    others = labelled(tmp_path / "b/b.json", range(20, 30))
    export([first, others], tmp_path / "two", "coco")
    assert in_split(tmp_path / "two", "val") == val
    same_clips = labelled(tmp_path / "c/train.json", range(30, 40), video=clip)
    export([first, others, same_clips], tmp_path / "three", "yolo")
    assert in_split(tmp_path / "three", "val") == val | {30 + seed % 10 for seed in val}


def test_frames_from_videos_are_known_by_their_names(tmp_path):
    names = [frame_name("a.mp4", f"{n % 5:08}", n) for n in range(15)]
    for seed, name in enumerate(names):
        photo(tmp_path / "in" / name, seed)
    labels = coco_file(tmp_path / "in/a.json", {name: ["car"] for name in names})
    export([labels], tmp_path / "data", "yolo")
    clips = [file.name.split("_")[1] for file in (tmp_path / "data/images/val").iterdir()]
    assert (len(clips), len(set(clips))) == (3, 1)


def test_the_end_of_a_lone_clip_is_val(tmp_path):
    first = labelled(tmp_path / "a/a.json", range(10), video=lambda _: "one")
    later = labelled(tmp_path / "b/b.json", [10, 11], video=lambda _: "one")
    export([first, later], tmp_path / "data", "yolo")
    assert in_split(tmp_path / "data", "val") == {8, 9}


def test_one_file_of_all_rounds_keeps_its_val_split_unless_images_are_held_out(tmp_path):
    for seed in range(16):
        photo(tmp_path / f"pool/{seed}.png", seed)
    found = coco_file(tmp_path / "found.json", {f"{s}.png": [("car", 0.9)] for s in range(16)})
    tasks, vals = [], []
    for name in ("round9", "round10"):
        api.select(tmp_path / "pool", tmp_path / name, detections=found, images=8)
        tasks = json.loads((tmp_path / name / "label-studio-tasks.json").read_text()) + tasks
        labels = put(tmp_path / "all.json", [t | {"annotations": t["predictions"]} for t in tasks])
        export([labels], tmp_path / f"data/{name}", "yolo")
        vals.append(in_split(tmp_path / f"data/{name}", "val"))
    assert len(vals[0]) == 2 and vals[0] == vals[1]
    table = pd.read_csv(tmp_path / "round10/selected.csv")
    table["held_out"] = table["rank"] > 5
    table[::-1].to_csv(
        tmp_path / "round10/selected.csv", sep=";", index=False, encoding="utf-8-sig"
    )
    export([labels], tmp_path / "data/held", "yolo")
    held_out = {int(Path(name).stem) for name in table["image"][5:]}
    assert in_split(tmp_path / "data/held", "val") == held_out


@pytest.mark.parametrize("out", ["data", "exports/first"])
def test_exported_images_are_not_taken_for_their_originals(tmp_path, out):
    pool = pool_of(tmp_path / "pool", "x/1.png", "y/1.png")
    labels = coco_file(tmp_path / "a.json", {"x/1.png": ["car"], "y/1.png": ["bus"]})
    export([labels], tmp_path / out, "yolo", pool=pool)
    frames = read_labels(labels, last=[pool]).frames
    assert [frame.path for frame in frames] == [pool / "x/1.png", pool / "y/1.png"]


def test_a_likely_typo_must_be_settled(tmp_path):
    first = labelled(tmp_path / "a/a.json", [1, 2], name="traffic light")
    later = labelled(tmp_path / "b/b.json", [3], name="trafic light")
    with pytest.raises(AldetError, match="Give --class-map 'trafic light=traffic light'"):
        export([first, later], tmp_path / "data", "yolo")
    meant = {"trafic light": "traffic light"}
    done = export([first, later], tmp_path / "data", "yolo", class_map=meant)
    assert (done.class_ids, done.boxes.total()) == ({"traffic light": 0}, 3)


def test_nothing_is_overwritten_or_left_half_written(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    frame = RawFrame("1.png", Path(), [RawBox("car", (0, 0, 9, 9))], size=(40, 40))
    labels = writers.coco(tmp_path / "in", [frame])
    put(tmp_path / "mine/notes.txt", "mine")
    before = files(tmp_path)
    with pytest.raises(AldetError, match="never overwritten"):
        export([labels], tmp_path / "mine", "yolo")
    with pytest.raises(AldetError, match="is inside"):
        export([tmp_path / "in"], tmp_path / "in/data", "yolo")
    monkeypatch.setattr(yolo, "write_labels", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export([labels], tmp_path / "data", "yolo")
    assert files(tmp_path) == before
    (tmp_path / "in/images/1.png").unlink()
    with pytest.raises(AldetError, match=r"1\.png is missing"):
        export([labels], tmp_path / "data", "coco")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "mine"]
