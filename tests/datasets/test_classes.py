import json
from pathlib import Path

import pytest

from aldet.commands.inspect import in_words, inspect
from aldet.datasets.classes import ClassList, likely_typos, match_classes
from aldet.datasets.raw import RawBox, RawFrame
from aldet.datasets.recognise import declared_classes, read_labels
from aldet.datasets.splits import make_splits
from aldet.records.errors import AldetError
from tests.making import tiny_settings
from tests.writers import CLASSES, WRITERS, coco, put, scalabel

SPLIT = tiny_settings(split={"test": 1, "shuffle": False, "group": None}).split


def frame(*names, name="a.jpg", **fields):
    boxes = [RawBox(each, (3.0, 3.0, 12.0, 12.0)) for each in names]
    return RawFrame(name, Path(), boxes, size=(40, 40), **fields)


def listed(*names):
    return ClassList.of([(name, None) for name in names], [])


@pytest.mark.parametrize("kind", ["yolo", "ultralytics", "darknet"])
def test_the_declared_list_keeps_its_order_its_ids_and_classes_without_a_box(tmp_path, kind):
    path = WRITERS[kind](tmp_path, [frame("no")])
    classes = read_labels(path).classes
    assert (classes.names, list(classes.ids.values())) == (CLASSES, list(range(len(CLASSES))))
    assert list(inspect(path, [])["classes"].values()) == [0, 1, 0, 0, 0, 0, 0]


def test_a_list_of_names_is_found_whatever_its_case(tmp_path):
    folder = WRITERS["yolo"](tmp_path, [frame("no")])
    (folder / "classes.txt").rename(folder / "Classes.TXT")
    assert read_labels(folder).classes.names == CLASSES


def test_a_study_trains_on_the_declared_list(tmp_path):
    coco(tmp_path, [frame("car"), frame("no", name="b.jpg")])
    assert make_splits(tmp_path, "data", SPLIT).manifest.classes == CLASSES[::-1]


def test_the_first_file_to_declare_a_class_or_an_id_decides(tmp_path):
    def labels(name, **ids):
        categories = [{"id": number, "name": each} for each, number in ids.items()]
        content = {"images": [{"id": 1, "file_name": "a"}], "annotations": []}
        return read_labels(put(tmp_path / name, content | {"categories": categories}))

    found = read_labels(scalabel(tmp_path / "found", [frame("㎡", "bus", "ant")]))
    both = declared_classes([labels("1.json", car=5, bus=2), labels("2.json", van=2, car=1), found])
    assert (both.names, both.ids) == (["car", "bus", "van", "ant", "㎡"], {"car": 5, "bus": 2})


def test_roboflows_project_and_cvats_tags_are_no_classes(tmp_path):
    content = json.loads((path := coco(tmp_path, [frame()])).read_text())
    content["categories"] = [
        {"id": 0, "name": "Cars", "supercategory": "none"},
        {"id": 1, "name": "cars", "supercategory": "Cars"},
    ]
    assert read_labels(put(path, content)).classes.ids == {"cars": 1}
    kinds = {"van": "rectangle", "night": "tag", "bus": "any"}
    labels = "".join(f"<label><name>{k}</name><type>{v}</type></label>" for k, v in kinds.items())
    xml = f'<annotations><meta><job><labels>{labels}</labels></job></meta><image name="a"/>'
    assert read_labels(put(tmp_path / "a.xml", xml + "</annotations>")).classes.names == [
        "van",
        "bus",
    ]


def test_detected_names_match_whatever_their_case_or_by_the_mapping():
    detected, declared = ["Car", "fire hydrant", "Person", "a", "A"], ["car", "walker", "A", "a"]
    expected = {"Car": "car", "Person": "walker", "a": "a", "A": "A"}
    assert match_classes(detected, declared, {"person": "WALKER"}) == expected
    assert match_classes(["dog", "cat"], [], {"dog": "pet"}) == {"dog": "pet", "cat": "cat"}
    with pytest.raises(AldetError, match="Did you mean 'walker'"):
        match_classes(detected, declared, {"person": "waker"})


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ([["traffic light", "trafic light"]], {"trafic light": "traffic light"}),
        ([["person", "preson", "traffic light", "traffic sign"]], {"preson": "person"}),
        ([["stop sign"], ["stop_sign"]], {"stop_sign": "stop sign"}),
        ([["car"], ["car", "cart", "bus"]], {"cart": "car"}),
        ([["car", "cart", "horse", "house", "a", "A"], ["cart"]], {}),
        ([["class1", "class2", "type a"], ["class3", "type b"]], {}),
    ],
)
def test_likely_typos(lists, expected):
    assert dict(likely_typos([listed(*names) for names in lists])) == expected


def test_inspect_and_prepare_report_the_rarer_spelling(tmp_path):
    frames = [frame("helmet", "helmat"), frame("helmet", name="b.jpg")]
    said = "the class 'helmat' may be a typo for 'helmet'"
    assert said in in_words(inspect(scalabel(tmp_path, frames), []))
    assert any(said in line for line in make_splits(tmp_path, "data", SPLIT).notes.lines())


def test_attribute_values_that_differ_in_case_are_one(tmp_path):
    values = ["Night", "night", "night", "Day"]
    frames = [frame(name=f"{i}.jpg", attributes={"time": value}) for i, value in enumerate(values)]
    assert inspect(coco(tmp_path, frames), [])["attributes"] == {"time": {"night": 3, "Day": 1}}
