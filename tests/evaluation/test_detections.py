"""Detections reach the right image, class and box, or are refused with the option to give."""

import pytest
from pytest import approx

from aldet.commands.cli.options import detection_options
from aldet.datasets.detections import DetectionOptions
from aldet.evaluation.files import evaluate_files
from aldet.records.errors import AldetError
from tests.making import picture
from tests.writers import put

NAMES = ["bolt", "nut", "washer"]
SIDE = 100
# Each image's class and box. The last class is never there.
OBJECTS = [
    (0, [10, 10, 20, 30]),
    (1, [60, 10, 20, 30]),
    (0, [10, 60, 20, 30]),
    (1, [60, 60, 20, 30]),
]


def ap(labels, detections, split=None, **options):
    result, _ = evaluate_files(labels, detections, split, options=DetectionOptions(**options))
    return round(result.overall.ap, 6)


def centred(x, y, w, h):
    return [value / SIDE for value in (x + w / 2, y + h / 2, w, h)]


def outline(x, y, w, h, more=0):
    return [
        value / SIDE for value in (x, y, x + w, y, x + w, y + h, *[x + 1, y + h] * more, x, y + h)
    ]


def text(folder, row, stems="abcd"):
    for number, (stem, (kind, box)) in enumerate(zip(stems, OBJECTS, strict=True)):
        put(folder / f"{stem}.txt", " ".join(f"{value:g}" for value in row(kind, box, number)))
    return folder


def data_yaml(root, more="", stems="abcd", row=lambda kind, box, _: [kind, *centred(*box)]):
    for seed, stem in enumerate(stems):
        picture(root / f"images/val/{stem}.png", (SIDE, SIDE), seed)
    text(root / "labels/val", row, stems)
    return put(root / "data.yaml", f"val: images/val\nnames: {NAMES}\n{more}")


def coco_labels(root, first_class=1, ids=(1, 2, 3, 4), stems="abcd"):
    size = {"width": SIDE, "height": SIDE}
    content = {
        "images": [
            {"id": i, "file_name": f"{s}.png"} | size for i, s in zip(ids, stems, strict=True)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(NAMES, first_class)],
        "annotations": [
            {"image_id": i, "category_id": kind + first_class, "bbox": box}
            for i, (kind, box) in zip(ids, OBJECTS, strict=True)
        ],
    }
    return put(root / "labels.json", content)


def results(root, ids="abcd", first_class=1, more=lambda key, kind, box: {"bbox": box}):
    rows = [
        {"image_id": key, "category_id": kind + first_class, "score": 0.9} | more(key, kind, box)
        for key, (kind, box) in zip(ids, OBJECTS, strict=True)
    ]
    return put(root / "predictions.json", rows)


def with_file_name(key, kind, box):
    return {"file_name": f"{key}.png", "bbox": box}


@pytest.mark.parametrize(
    "geometry",
    [
        lambda box: {"bbox": box},
        lambda box: {"bbox": box, "keypoints": [1, 2, 0.5], "kpts": [1, 2, 0.5]},
        lambda box: {"bbox": box, "segmentation": {"size": [100, 100], "counts": "a1"}},
        lambda box: {"rbox": [0] * 5, "poly": [SIDE * value for value in outline(*box)]},
    ],
)
def test_ultralytics_yaml_with_its_own_json(tmp_path, geometry):
    stems = ["001", "002", "003", "004"]

    def more(key, kind, box):
        return {"file_name": f"{key:03}.png"} | geometry(box)

    assert ap(data_yaml(tmp_path, stems=stems), results(tmp_path, [1, 2, 3, 4], more=more)) == 1


def test_older_ultralytics_json_counts_from_zero_or_from_one(tmp_path):
    labels = data_yaml(tmp_path)
    assert ap(labels, results(tmp_path, first_class=0)) == 1
    with pytest.raises(AldetError, match="1 is 'nut' with --class-numbers from-0"):
        ap(labels, results(tmp_path))
    assert ap(labels, results(tmp_path), class_numbers="from-1") == 1


def test_ultralytics_on_coco_itself_writes_cocos_ids(tmp_path):
    data_yaml(tmp_path, row=lambda kind, box, _: [kind + 11, *centred(*box)])
    put(tmp_path / "val2017.txt", "\n".join(f"./images/val/{stem}.png" for stem in "abcd"))
    labels = put(tmp_path / "data.yaml", "val: val2017.txt\nnc: 80")
    assert ap(labels, results(tmp_path, first_class=13, more=with_file_name)) == 1


@pytest.mark.parametrize("track", [lambda n: [], lambda n: [n + 1], lambda n: [1]])
@pytest.mark.parametrize(
    ("config", "geometry"),
    [
        ("", lambda box, n: centred(*box)),
        ("", lambda box, n: outline(*box)),
        ("", lambda box, n: outline(*box, more=n)),
        ("kpt_shape: [2, 2]", lambda box, n: [*centred(*box), 0.1, 0.2, 0.3, 0.4]),
        ("kpt_shape: [3, 3]", lambda box, n: [*centred(*box), *[0.1, 0.2, 1] * 3]),
    ],
)
def test_ultralytics_yaml_with_its_own_text(tmp_path, config, geometry, track):
    labels = data_yaml(
        tmp_path / "data", config, row=lambda kind, box, n: [kind, *geometry(box, n)]
    )
    found = text(tmp_path / "found", lambda kind, box, n: [kind, *geometry(box, n), 0.9, *track(n)])
    assert ap(labels, found) == 1


def test_text_against_other_labels_needs_its_classes_and_its_layout(tmp_path):
    labels = coco_labels(tmp_path)
    found = text(tmp_path / "found", lambda kind, box, _: [kind, *centred(*box), *[0.5] * 6, 0.9])
    with pytest.raises(AldetError, match="--detector-classes"):
        ap(labels, found)
    with pytest.raises(AldetError, match="--rows polygon or --rows pose"):
        ap(labels, found, class_numbers="from-0")
    assert ap(labels, found, class_numbers="from-0", rows="pose") == 1
    assert ap(labels, found, class_map={"0": "bolt", "1": "nut"}, rows="pose") == 1
    config = put(tmp_path / "own/own.yaml", "names: [Bolt, NUT]\nkpt_shape: [2, 3]")
    assert ap(labels, found, detector_classes=config) == 1


@pytest.mark.parametrize(
    ("row", "option", "value"),
    [
        (lambda kind, box, _: [kind, 0.95, *centred(*box)], "rows", "confidence-second"),
        (lambda kind, box, _: [kind, 0.5, *centred(*box)], "rows", "confidence-second"),
        (
            lambda kind, box, _: [kind, *outline(*box)[:2], *outline(*box)[4:6], 0.9],
            "rows",
            "corners",
        ),
        (lambda kind, box, _: [kind + 1, *centred(*box), 0.9], "class_numbers", "from-1"),
    ],
)
def test_text_in_another_convention_is_refused_until_it_is_named(tmp_path, row, option, value):
    labels, found = data_yaml(tmp_path / "data"), text(tmp_path / "found", row)
    with pytest.raises(AldetError, match=f"--{option.replace('_', '-')} {value}"):
        ap(labels, found)
    assert ap(labels, found, **{option: value}) == 1


def test_text_without_confidences_is_refused(tmp_path):
    with pytest.raises(AldetError, match="save_conf"):
        ap(data_yaml(tmp_path), tmp_path / "labels/val")


@pytest.mark.parametrize("ids", ["abcd", [1, 2, 3, 4]])
def test_numbers_that_could_be_one_off_are_refused_even_if_all_are_ids(tmp_path, ids):
    labels, found = coco_labels(tmp_path, first_class=0), results(tmp_path, ids)
    with pytest.raises(AldetError, match="one off"):
        ap(labels, found)
    assert [ap(labels, found, class_numbers=each) for each in ("from-1", "ids")] == [1, 0]
    assert ap(labels, results(tmp_path, ids, first_class=0)) == 1


def test_a_number_is_an_id_or_a_file_name_only_if_one_reading_fits(tmp_path):
    stems, found = ["01", "02", "03", "04"], results(tmp_path, [1, 2, 3, 4])
    assert ap(coco_labels(tmp_path, ids=[0, 1, 2, 3], stems=stems), found) == 1
    assert ap(coco_labels(tmp_path, stems=["0", "1", "2", "3"]), found) == 1
    shuffled = coco_labels(tmp_path, ids=[2, 1, 4, 3], stems=stems)
    with pytest.raises(AldetError, match="--image-ids names"):
        ap(shuffled, found)
    assert [ap(shuffled, found, image_ids=each) for each in ("names", "labels")] == [1, 0]


def test_a_name_that_two_splits_share_asks_for_the_split(tmp_path):
    labels = data_yaml(tmp_path, "train: images/train")
    picture(tmp_path / "images/train/a.png", seed=9)
    put(tmp_path / "labels/train/a.txt", "")
    found = results(tmp_path, more=with_file_name)
    with pytest.raises(AldetError, match="give --split"):
        ap(labels, found)
    assert ap(labels, found, "val") == 1


def test_named_classes_are_matched_mapped_or_dropped_and_counted(tmp_path):
    rows = [
        {
            "file_name": f"{stem}.png",
            "category_name": ["BOLT", "hex"][kind],
            "bbox": box,
            "score": 1,
        }
        for stem, (kind, box) in zip("abcd", OBJECTS, strict=True)
    ]
    labels, found = coco_labels(tmp_path), put(tmp_path / "found.json", rows)
    result, notes = evaluate_files(labels, found)
    assert result.overall.ap == approx(0.5)
    assert "Left out: 2 detections of classes that the labels lack: hex" in notes.lines()
    options = detection_options(["Hex = nut"], None, None, None, None)
    assert evaluate_files(labels, found, options=options)[0].overall.ap == approx(1)
    with pytest.raises(AldetError, match="takes OLD=NEW"):
        detection_options(["hex"], None, None, None, None)


def test_megadetectors_plain_list(tmp_path):
    rows = [
        {
            "file": f"{stem}.png",
            "detections": [
                {"category": NAMES[kind], "confidence": 1, "bbox": [x, y, x + w, y + h]}
            ],
        }
        for stem, (kind, (x, y, w, h)) in zip("abcd", OBJECTS, strict=True)
    ]
    assert ap(coco_labels(tmp_path), put(tmp_path / "md.json", rows)) == 1


@pytest.mark.parametrize("geometry", [{"box": [1, 1, 9, 9]}, {"bbox": [5, 5, 0, 0]}])
def test_records_without_one_usable_box_are_refused(tmp_path, geometry):
    with pytest.raises(AldetError, match="not one is a box"):
        ap(coco_labels(tmp_path), results(tmp_path, more=lambda *_: geometry))


def test_a_folder_with_only_its_class_list_has_found_nothing(tmp_path):
    assert ap(coco_labels(tmp_path), put(tmp_path / "found/classes.txt", "bolt").parent) == 0


def test_an_unknown_file_gets_the_formats_for_detections(tmp_path):
    with pytest.raises(AldetError, match="MegaDetector"):
        ap(coco_labels(tmp_path), put(tmp_path / "found.json", {"boxes": []}))


@pytest.mark.parametrize("folder", ["images/{}", "{}/images"])
def test_detections_of_another_folder_do_not_go_to_its_namesakes(tmp_path, folder):
    found = []
    for seed, (split, box) in enumerate({"train": [0, 0, 9, 9], "val": [16, 16, 8, 8]}.items()):
        name = f"{folder.format(split)}/1.png"
        picture(tmp_path / name, (40, 40), seed)
        put((tmp_path / name.replace("images", "labels")).with_suffix(".txt"), "0 .5 .5 .2 .2")
        found.append({"file_name": name, "category_name": "a", "bbox": box, "score": 0.9})
    splits = {split: folder.format(split) for split in ("train", "val")}
    labels = put(tmp_path / "data.yaml", splits | {"names": ["a"]})
    result, _ = evaluate_files(labels, put(tmp_path / "both.json", found), "val")
    assert result.overall.ap50 == pytest.approx(1)
    with pytest.raises(AldetError, match="about other images"):
        evaluate_files(labels, put(tmp_path / "train.json", found[:1]), "val")
