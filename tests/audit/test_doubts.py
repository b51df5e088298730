import numpy as np
import pytest

from aldet.audit import pairs
from aldet.audit.comparison import Comparison
from aldet.audit.folds import assign_folds
from aldet.audit.ranking import rank_suspects
from aldet.audit.suspects import KINDS
from aldet.records.boxes import iou
from aldet.records.errors import AldetError
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from benchmarks.planting import plant

CAR, BUS = 0, 1
LEFT, RIGHT, BELOW = (0, 0, 40, 40), (60, 0, 100, 40), (0, 60, 40, 100)
SHIFTED = (20, 0, 60, 40)


def labels_of(images):
    """Each image is a list of (corners, class) or (corners, class, flag)."""
    rows = [(n, *box, "")[:4] for n, boxes in enumerate(images) for box in boxes]
    image, boxes, classes, flags = map(np.array, zip(*rows, strict=True))
    ids, marks = list(map(str, range(len(images)))), (flags == "crowd", flags == "difficult")
    return Labels(ids, ["car", "bus"], {}, image, boxes.astype(float), classes, *marks, {})


def found_in(images):
    columns = [
        [np.reshape([b[0] for b in boxes], (-1, 4)).astype(float)]
        + [np.array([b[n] for b in boxes], kind) for n, kind in ((1, int), (2, float))]
        for boxes in images
    ]
    return Predictions.of_columns(list(map(str, range(len(images)))), columns)


def suspects(labelled, seen, usual_extra=()):
    """Of one image among 60 in which the labels are right."""
    usual = [(LEFT, CAR), (RIGHT, BUS)]
    labels = labels_of([labelled, *[usual] * 60])
    found = found_in([seen, *[[(*box, 0.9) for box in usual] + list(usual_extra)] * 60])
    return [each for each in rank_suspects(Comparison(labels, found)) if each.image == "0"]


@pytest.mark.parametrize(
    ("labelled", "kind", "box", "reason"),
    [
        ([], "missing", LEFT, "Nothing is labelled where the detector sees car"),
        ([(LEFT, BUS)], "wrong class", LEFT, "The label says bus, but the detector sees car"),
        ([(SHIFTED, CAR)], "badly placed", SHIFTED, "overlap by only 33%"),
        ([(LEFT, CAR), ((0, 0, 40, 36), CAR)], "doubled", (0, 0, 40, 36), "overlap by 90%"),
    ],
)
def test_each_kind_is_named_once_with_its_box(labelled, kind, box, reason):
    (only,) = suspects([*labelled, (RIGHT, BUS)], [(LEFT, CAR, 0.9), (RIGHT, BUS, 0.9)])
    assert (only.kind, only.box.corners) == (kind, box)
    assert reason in only.reason and only.score > 0.3


@pytest.mark.parametrize(
    "labelled",
    [
        [(LEFT, CAR)],
        [((0, 0, 100, 100), CAR, "crowd")],
        [(LEFT, BUS, "difficult")],
        [(SHIFTED, CAR, "difficult")],
        [(LEFT, CAR), (LEFT, CAR, "difficult"), (LEFT, CAR, "crowd")],
    ],
)
def test_good_labels_crowds_and_difficult_boxes_are_no_errors(labelled):
    assert suspects(labelled, [(LEFT, CAR, 0.9)]) == []


def test_a_rider_on_a_bicycle_is_neither_doubled_nor_of_the_wrong_class():
    both = [(LEFT, CAR), ((0, 0, 40, 30), BUS)]
    assert all(each.score < 0.1 for each in suspects(both, [(*box, 0.9) for box in both]))


def test_a_disagreement_counts_for_little_if_the_detector_makes_it_all_the_time():
    labelled, seen = [(LEFT, CAR)], [(LEFT, CAR, 0.9), (BELOW, CAR, 0.7)]
    (rare,) = suspects(labelled, seen)
    usual = suspects(labelled, seen, usual_extra=[(BELOW, CAR, 0.7)])
    assert all(each.score < rare.score / 5 for each in usual)


def test_without_detections_only_doubled_labels_are_found():
    labels = labels_of([[(LEFT, CAR), (LEFT, CAR)], [(LEFT, BUS)]])
    assert [s.kind for s in rank_suspects(Comparison(labels, found_in([[], []])))] == ["doubled"]


def random_labels(images):
    rng = np.random.default_rng(0)
    starts = [rng.uniform(0, 60, (rng.integers(5), 2)) for _ in range(images)]
    return labels_of([[((*p, *p + 40), rng.integers(2)) for p in each] for each in starts])


def test_pairs_and_matches_are_those_of_a_plain_loop(monkeypatch):
    monkeypatch.setattr(pairs, "AT_ONCE", 7)
    labels = random_labels(30)
    overlap = iou(labels.boxes[:, None], labels.boxes) * (labels.image[:, None] == labels.image)
    found = pairs.overlapping(labels, labels, 0.1)
    assert np.array_equal([found.a, found.b], np.nonzero(overlap > 0.1))
    affinity, greedy = np.random.default_rng(0).random(len(found.a)), {}
    for row in np.argsort(-affinity):
        if found.a[row] not in greedy and found.b[row] not in greedy.values():
            greedy[found.a[row]] = found.b[row]
    matched = pairs.matched(found, affinity)
    assert dict(zip(matched.a, matched.b, strict=True)) == greedy


def test_folds_keep_groups_whole_and_share_a_rare_class():
    labels = labels_of([[(LEFT, CAR)]] * 18 + [[(LEFT, BUS)]] * 2)
    groups = np.array([0] * 6 + list(range(1, 15)))
    for seed in range(5):
        folds = assign_folds(labels, groups, 2, seed)
        assert len(set(folds[:6])) == 1 and folds[-1] != folds[-2] and folds.sum() == 10
    with pytest.raises(AldetError, match="frames of one clip"):
        assign_folds(labels, np.zeros(20, int), 2, 0)
    with pytest.raises(AldetError, match="Lower --folds"):
        assign_folds(labels, groups, 16, 0)


def test_planting_changes_only_the_images_that_it_names():
    clean = random_labels(80)
    spoilt, kinds = plant(clean, np.full((80, 2), 100.0), [list(range(80))], 0)
    assert sorted(kinds.values()) == sorted(KINDS * 2)
    for image in range(80):
        same = all(map(np.array_equal, clean.targets(image), spoilt.targets(image), strict=True))
        assert same == (image not in kinds)


def test_agreement_is_about_the_images_that_have_detections():
    labels = labels_of([[(LEFT, CAR), (RIGHT, CAR)], [(LEFT, CAR)]])
    found = found_in([[(LEFT, CAR, 0.9), (RIGHT, BUS, 0.9)], []])
    assert Comparison(labels, found).agreement == 0.5


def test_two_guesses_about_one_object_do_not_make_a_certainty():
    found = found_in([[(LEFT, CAR, 0.6), (LEFT, BUS, 0.5)]])
    assert Comparison(labels_of([[(RIGHT, CAR)]]), found).confidence == pytest.approx([0.8, 0])
