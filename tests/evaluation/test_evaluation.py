import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from aldet.datasets.classes import class_map
from aldet.datasets.formats.scalabel import read_scalabel
from aldet.datasets.raw import Notes, RawBox
from aldet.datasets.table import tabulate
from aldet.evaluation.difficulty import ap50_by_image
from aldet.evaluation.evaluate import evaluate
from aldet.evaluation.histograms import histograms
from aldet.evaluation.matching import without_classes
from aldet.evaluation.reference import reference_ap
from tests.making import SHARED, labels_of, needs_real_data, predictions_of

BOX, FAR = (0, 0, 10, 10), (50, 50, 60, 60)


def test_no_detections_give_zero():
    labels = labels_of([RawBox("a", BOX, occluded=True)], attributes=[{"weather": "clear"}])
    result = evaluate(labels, predictions_of(labels))
    assert (result.overall.ap50, result.overall.ap, result.shares["FN"]) == (0, 0, 1)
    assert result.slices["weather"]["clear"].ap50 == 0
    assert reference_ap(labels, predictions_of(labels)) == (0, 0)


def test_a_class_without_true_boxes_is_left_out_of_the_mean():
    labels = labels_of([RawBox("a", BOX)])
    result = evaluate(labels, predictions_of(labels, (0, 0, 0.9, *BOX), (0, 1, 0.8, *FAR)))
    assert (result.overall.ap, list(result.classes)) == (approx(1), ["a"])


def test_one_error_of_each_kind():
    labels = labels_of([RawBox("a", BOX), RawBox("a", FAR)])
    found = predictions_of(
        labels,
        (0, 0, 0.9, *BOX),  # right
        (0, 0, 0.8, *BOX),  # duplicate
        (0, 1, 0.7, *BOX),  # class
        (0, 0, 0.6, 0, 0, 10, 3),  # location
        (0, 1, 0.5, 0, 0, 10, 3),  # both
        (0, 0, 0.95, 20, 20, 30, 30),  # background, and ranked first
    )
    result = evaluate(labels, found)
    sixths = dict.fromkeys(["TPpred", "CLS", "LOC", "BOTH", "DUP", "BKG"], 1 / 6)
    assert result.shares == approx({"TPgt": 0.5, "FN": 0.5} | sixths)
    # Precision is 1/2 at 51 of 101 recalls. It doubles without the background error, and
    # holds at every recall without the miss.
    assert result.overall.ap50 == approx(25.5 / 101)
    assert (result.dap["BKG"], result.dap["MISS"]) == approx((25.5 / 101, 25 / 101))


def test_slices_by_image_attribute_and_by_box_flag():
    labels = labels_of(
        [RawBox("a", BOX, occluded=False)],
        [RawBox("a", BOX, occluded=True)],
        [],
        attributes=[{"timeofday": "daytime"}, {"timeofday": "night"}, {"timeofday": "dusk"}],
    )
    slices = evaluate(labels, predictions_of(labels, (0, 0, 0.9, *BOX))).slices
    assert {name: {k: v.ap50 for k, v in each.items()} for name, each in slices.items()} == {
        "timeofday": {"daytime": approx(1), "night": 0},
        "occluded": {"no": approx(1), "yes": 0},
    }


@pytest.mark.parametrize("mark", ["crowd", "difficult"])
@pytest.mark.parametrize("extra", [[], [(0, 0, 0.99, *FAR)]])
def test_ignored_boxes_are_neither_right_nor_wrong(mark, extra):
    labels = labels_of([RawBox("a", BOX), RawBox("a", FAR, **{mark: True})])
    found = predictions_of(labels, (0, 0, 0.9, *BOX), *extra)
    result = evaluate(labels, found)
    assert (result.overall.ap50, result.shares["TPpred"], result.overall.boxes) == approx((1, 1, 1))
    assert reference_ap(labels, found) == approx((1, 1))


def test_skipped_classes_leave_the_mean():
    labels = labels_of([RawBox("a", BOX), RawBox("b", FAR)])
    found = predictions_of(labels, (0, 0, 0.9, *BOX))
    assert evaluate(labels, found).overall.ap50 == approx(0.5)
    assert evaluate(*without_classes(labels, found, ["b"])).overall.ap50 == approx(1)


@pytest.mark.parametrize("at_once", [1, 2, 2000])
def test_an_images_ap_is_the_mean_over_its_classes(monkeypatch, at_once):
    monkeypatch.setattr("aldet.evaluation.difficulty.AT_ONCE", at_once)
    three_of_a = [RawBox("a", (x, 0, x + 10, 10)) for x in (0, 20, 40)]
    labels = labels_of([*three_of_a, RawBox("b", FAR)], [], [RawBox("a", BOX)])
    found = predictions_of(labels, (0, 1, 0.9, *FAR), (2, 1, 0.9, *FAR), (2, 0, 0.5, *BOX))
    assert ap50_by_image(labels, found) == {"i0": 0.5, "i2": 1}


@pytest.mark.parametrize("count", [150, 2000])
def test_perfect_detections_score_one_however_crowded_the_image(count):
    corners = [(x, y, x + 8, y + 8) for x in range(0, 500, 10) for y in range(0, 400, 10)][:count]
    boxes = [RawBox("a", each, occluded=True) for each in corners]
    labels = labels_of(boxes, attributes=[{"scene": "shelf"}])
    found = predictions_of(labels, *((0, 0, 1 - i / 4000, *c) for i, c in enumerate(corners)))
    result = evaluate(labels, found)
    slices = result.slices["scene"]["shelf"], result.slices["occluded"]["yes"]
    for each in (result.overall, *slices, evaluate(labels, found, "voc07").overall):
        assert (each.ap50, each.ap75, each.ap) == approx((1, 1, 1))
    assert (result.shares["TPgt"], result.shares["TPpred"]) == approx((1, 1))
    assert result.dap == approx(dict.fromkeys(result.dap, 0))
    assert ap50_by_image(labels, found) == {"i0": 1}
    if count < 1000:  # pycocotools takes long over more
        assert reference_ap(labels, found) == approx((1, 1))


def test_cocos_limit_of_100_detections_holds_where_the_objects_fit_in_it():
    labels = labels_of([RawBox("a", BOX)])
    found = predictions_of(labels, *[(0, 0, 0.9, *FAR)] * 100, (0, 0, 0.5, *BOX))
    assert evaluate(labels, found).overall.ap50 == reference_ap(labels, found)[0] == 0


def test_histograms_use_the_pools_bins_and_invent_no_attribute():
    squares = [RawBox("a", (0, 0, side, side)) for side in (2, 5, 9, 64)]
    pool = labels_of(squares[:1], squares[1:], attributes=[{"scene": "city"}, {"scene": "road"}])
    assert histograms(pool.only(["i1"]), pool) == {
        "class": {"a": 3, "b": 0},
        "size": {
            "1: 2-4 px": 0,
            "2: 4-8 px": 1,
            "3: 8-16 px": 1,
            "4: 16-32 px": 0,
            "5: 32-64 px": 1,
        },
        "scene": {"city": 0, "road": 1},
    }


@needs_real_data
@pytest.mark.parametrize("file", ["detections.json", "detections_empty.json"])
def test_the_official_bdd100k_scores(file):
    folder = SHARED / "bdd100k-eval"
    frames = list(read_scalabel(folder / "labels.json", Notes()))
    labels = tabulate(frames, class_map("official", frames), Notes(), clip=False)
    index = {Path(frame.name).name: i for i, frame in enumerate(frames)}
    rows = [
        (index[frame.name], labels.class_names.index(box.category), box.score, *box.corners)
        for frame in read_scalabel(folder / file, Notes())
        for box in frame.boxes
    ]
    found = predictions_of(labels, *rows)
    result = evaluate(labels, found)
    official = json.loads((folder / "expected_scores.json").read_text())[file]
    ours = {"AP": result.overall.ap, "AP50": result.overall.ap50}
    ours |= {f"AP/{name}": each.ap for name, each in result.classes.items()}
    assert len(ours) == 8
    assert ours == approx({name: official[name] / 100 for name in ours}, abs=1e-9)
    assert reference_ap(labels, found) == approx((ours["AP50"], ours["AP"]), abs=1e-9)
    if rows:
        errors = np.array([result.shares[name] for name in ("CLS", "LOC", "BOTH", "DUP", "BKG")])
        assert errors / errors[0] * 467 == approx([467, 697, 175, 131, 924])
