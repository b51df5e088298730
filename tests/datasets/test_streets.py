import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from aldet.datasets.streets.canvas import Canvas, Pen
from aldet.datasets.streets.layout import Actor, Label, label_visible
from aldet.datasets.streets.light import Light
from aldet.datasets.streets.scene import draw_scene
from aldet.datasets.streets.sprites import SPRITES
from aldet.datasets.streets.street import SCENES, TIMES_OF_DAY, WEATHER, Street
from aldet.datasets.streets.write import write_streets

STREET = Street("clear", "highway", "daytime", False, (-3, 0, 3), None, 0, (256, 144))


@pytest.fixture(scope="module")
def scenes():
    return [draw_scene(np.random.default_rng(seed)) for seed in range(150)]


def written(root, **settings):
    write_streets(root, **settings)
    return {path.name: path.read_bytes() for path in root.rglob("*.*")}


def car(x, z):
    return Actor("car", x, 0, z, width=2, height=1.5, depth=3)


def object_contrast(scenes, weather, timeofday):
    """Mean over boxes of the standard deviation of their grey levels."""
    spreads = [
        np.std(scene.image.crop(label.box).convert("L"))
        for scene in scenes
        if (scene.street.weather, scene.street.timeofday) == (weather, timeofday)
        for label in scene.labels
    ]
    return np.mean(spreads)


def test_the_seed_decides_every_byte(tmp_path):
    first = written(tmp_path / "first", train=2, val=1, seed=0)
    other = written(tmp_path / "other", train=2, val=1, seed=1)
    assert first == written(tmp_path / "again", train=2, val=1, seed=0)
    assert [name for name in first if first[name] == other[name]] == ["GENERATED.txt"]


def test_a_frame_depends_on_its_split_and_not_on_the_counts(tmp_path):
    few = written(tmp_path / "few", train=1, val=1, seed=0)
    more = written(tmp_path / "more", train=3, val=2, seed=0)
    train, val = "generated-train-00000.jpg", "generated-val-00000.jpg"
    assert few[train] == more[train] != few[val] == more[val]


def test_files_follow_det_20(tmp_path):
    write_streets(tmp_path, train=2, val=0, seed=0)
    assert json.loads((tmp_path / "labels/det_20/det_val.json").read_text()) == []
    _, frame = json.loads((tmp_path / "labels/det_20/det_train.json").read_text())
    assert frame["name"] == "generated-train-00001.jpg"
    assert set(frame) == {"name", "attributes", "timestamp", "labels"}
    assert set(frame["attributes"]) == {"weather", "scene", "timeofday"}
    label = frame["labels"][0]
    assert set(label) == {"id", "category", "attributes", "box2d"}
    assert [type(label["attributes"][key]) for key in ("occluded", "truncated")] == [bool, bool]
    assert list(label["box2d"]) == ["x1", "y1", "x2", "y2"]
    with Image.open(tmp_path / "images/100k/train" / frame["name"]) as image:
        assert (image.format, image.size) == ("JPEG", (512, 288))


def test_a_negative_count_is_refused(tmp_path):
    with pytest.raises(ValueError, match="zero or more, got -1"):
        write_streets(tmp_path, train=-1, val=1, seed=0)


def test_boxes_are_inside_the_image_and_fair_targets(scenes):
    for x1, y1, x2, y2 in (label.box for scene in scenes for label in scene.labels):
        assert 0 <= x1 < x2 < 512 and 0 <= y1 < y2 < 288
        short, long = sorted((x2 - x1 + 1, y2 - y1 + 1))
        assert short >= 16 and 24 <= long <= 2.7 * short


@pytest.mark.parametrize("category", SPRITES)
def test_sprites_fill_their_box_exactly(category):
    black = (0, 0, 0)
    for seed in range(6):
        canvas = Canvas(STREET, Light(black, black, (1, 1, 1), visibility=1e6, lamps_on=False))
        SPRITES[category](Pen(canvas, (100, 50, 160, 130), z=10), np.random.default_rng(seed))
        assert canvas.finish().getbbox() == pytest.approx((100, 50, 160, 130), abs=1)


# At 10 m a metre is 40 pixels, so the car straight ahead covers columns 216 to 295.
AHEAD = Label("car", (216, 164, 295, 223), occluded=False, truncated=False)


@pytest.mark.parametrize(
    ("actors", "expected"),
    [
        pytest.param([], [], id="empty"),
        pytest.param([car(0, 10)], [AHEAD], id="in full view"),
        pytest.param([car(0, 40)], [], id="too small"),
        pytest.param([car(6, 10)], [Label("car", (456, 164, 511, 223), False, True)], id="cut"),
        pytest.param([car(6.6, 10)], [], id="mostly outside"),
        pytest.param([car(0, 10), car(0, 14)], [AHEAD], id="mostly hidden"),
        pytest.param(
            [car(0, 10), car(2, 20)],
            [Label("car", (276, 154, 315, 183), True, False), AHEAD],
            id="partly hidden",
        ),
    ],
)
def test_labels_follow_the_geometry(actors, expected):
    assert [label for _, label in label_visible(STREET, actors)] == expected


def test_classes_and_counts_are_uneven(scenes):
    counts = Counter(label.category for scene in scenes for label in scene.labels)
    assert set(counts) == set(SPRITES)
    assert 0.4 < counts["car"] / counts.total() < 0.6
    assert 0.02 < counts["bus"] / counts.total() < 0.07
    sizes = [len(scene.labels) for scene in scenes]
    assert min(sizes) <= 1 and 5 < np.mean(sizes) < 7 and max(sizes) >= 12


def test_every_attribute_varies(scenes):
    assert {scene.street.weather for scene in scenes} == set(WEATHER)
    assert {scene.street.scene for scene in scenes} == set(SCENES)
    assert {scene.street.timeofday for scene in scenes} == set(TIMES_OF_DAY)
    labels = [label for scene in scenes for label in scene.labels]
    assert {label.occluded for label in labels} == {False, True}
    assert {label.truncated for label in labels} == {False, True}


@pytest.mark.parametrize("conditions", [("clear", "night"), ("foggy", "daytime")])
def test_night_and_fog_lower_the_contrast(scenes, conditions):
    assert object_contrast(scenes, *conditions) < 0.7 * object_contrast(scenes, "clear", "daytime")
