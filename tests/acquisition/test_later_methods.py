"""The proxies, PPAL, PAL and CALD, on cases that can be worked by hand."""

import numpy as np
import pytest
from pytest import approx

from aldet.acquisition import cald, pal, ppal
from aldet.acquisition.rounds import PoolValues, Round
from aldet.acquisition.strategies import find_strategy
from aldet.records.budget import PER_BOX, Budget
from aldet.records.evidence import Evidence, View
from tests.making import detections_of

BOX = [0, 0, 10, 10]


def table(*rows):
    """Each row is a class, a score and, if it matters, a support and a box."""
    full = [(k, p, 0.5, *(rest or [1, *BOX])) for k, p, *rest in rows]
    return np.array(full, float).reshape(-1, 8)


def truth(*classes):
    return np.array([BOX] * len(classes), float), np.array(classes)


def test_edge_density_is_the_share_of_pixels_beside_a_step():
    picture = np.zeros((10, 10))
    picture[:, 5:], picture[:, 8:] = 0.5, 0.55  # the second step is too faint
    assert find_strategy("edges").score(Evidence(picture=picture)) == approx(0.2)


@pytest.mark.parametrize(
    ("name", "score"), [("object_count", 2), ("most_boxes", 1.7), ("fewest_boxes", -1.7)]
)
def test_the_counting_strategies(name, score):
    evidence = Evidence((detections_of((0, 0.9), (1, 0.6), (0, 0.2)),))
    assert find_strategy(name).score(evidence) == approx(score)


def test_a_budget_in_boxes_is_turned_into_images_by_the_labels_so_far():
    assert Round(Budget(30, PER_BOX), 2, [truth(0, 0), truth(0, 0, 1, 1)]).count == 10


def test_ppal_weighs_a_badly_learned_class_up_to_a_fifth_higher():
    now = Round(Budget(1), 2, [truth(0, 1)], look=lambda chosen, *_: [np.zeros((0, 3))] * 4)
    pool = [table((0, 0.5)), table((1, 0.5)), *[table((0, 0.5), (0, 0.5))] * 4]
    values = PoolValues(pool, [table((0, 1.0))], "mean", now)
    assert ppal.quality(values) == approx([1, 0])
    assert ppal.ppal(values).scores[:2] == approx([1, 1.2])


def test_ppals_distance_matches_within_a_class_and_weighs_by_score():
    a = np.array([[0, 0.75, 1, 0], [1, 0.25, 1, 0]])
    b = np.array([[0, 0.5, 0, 1], [0, 0.5, 0.6, 0.8]])
    # From a: 0.75 * 0.4, and 0.25 * 2 for its unmatched class. From b: the mean of 1 and 0.4.
    assert ppal.distances([a, b, a[:0]])[0] == approx([0, (0.8 + 0.7) / 2, 2])


def test_medoids_are_the_middles_of_their_clusters():
    x = np.array([0.0, 1, 2, 10, 11, 12])
    assert sorted(ppal.medoids(np.abs(x[:, None] - x), 2)) == [1, 4]


def test_pal_counts_a_box_once_and_only_in_its_class():
    found = table((1, 0.9), (0, 0.8), (0, 0.7), (0, 0.6, 1, 20, 20, 30, 30))
    assert pal.true_positives(found, truth(0)).tolist() == [False, True, False, False]


def test_pal_learns_from_support_what_confidence_does_not_say():
    labelled = [table((0, 0.5, 9, *BOX), (0, 0.5, 1, 20, 20, 30, 30))] * 20
    pool = [table((0, 0.5, support, *BOX)) for support in (1, 5, 9)]
    low, middle, high = pal.chance_right(
        PoolValues(pool, labelled, "mean", Round(Budget(1), 1, [truth(0)] * 20))
    )
    assert (low < 0.1, middle, high > 0.9) == (True, approx(0.5, abs=1e-3), True)


def test_pal_gives_the_rare_class_most_of_the_batch():
    pool = [table(*[(0, 0.5)] * 9)] * 10 + [table((1, 0.9))] * 10
    now = Round(Budget(5), 2, [truth(*[0] * 9, 1)], look=lambda some, *_: [np.ones(2)] * len(some))
    batch = pal.pal(PoolValues(pool, [table()], "mean", now)).images[:5]
    assert (batch >= 10).sum() == 4


def test_calds_consistency():
    found = detections_of((0, 0.8))
    same, gone = View(found.boxes, found), View(found.boxes, detections_of())
    # Found again, it has 1 + 0.8; lost, it has 0.
    value = cald.consistency(Evidence((found,), views=(same, gone)))
    assert value == approx([(0.5 + 1.3) / 2, 0.8, 0])
    assert cald.jensen_shannon(np.array([1.0, 0]), np.array([0, 1.0])) == approx(np.log(2))


def test_cald_drops_from_its_shortlist_the_image_most_like_the_labelled():
    pool = [np.array([0.1 * n, n == 0, n != 0]) for n in range(8)]
    order = cald.cald(PoolValues(pool, [], "mean", Round(Budget(5), 2, [truth(0, 0)])))
    assert order.images.tolist() == [1, 2, 3, 4, 5, 0]


def test_a_shortlist_of_ties_is_drawn_by_lot():
    pool = [np.zeros(3)] * 50
    first, other = (
        cald.cald(PoolValues(pool, [], "mean", Round(Budget(5), 2, seed=s))) for s in (0, 1)
    )
    assert set(first.images) != set(other.images)
