import numpy as np
from pytest import approx

from aldet.acquisition.pooled import core_set, z_scored
from aldet.acquisition.rounds import PoolValues, Round
from aldet.records.budget import Budget


def z(*images):
    """Each image is rows of a confidence and two kinds of uncertainty."""
    return z_scored(PoolValues([np.reshape(rows, (-1, 3)) for rows in images], [], "max", None))


def test_each_kind_is_z_scored_over_all_detections_and_the_highest_counts():
    # The first kind has mean 2 and deviation sqrt(3); the second 20 and 10.
    scores = z([(0.9, 1, 10), (0.9, 5, 10)], [(0.9, 1, 30)], [(0.6, 1, 30)])
    assert scores == approx([3**0.5, 1, 1])


def test_images_without_a_confident_detection_rank_last_but_still_in_order():
    scores = z([], [(0.2, 100, 0)], [(0.9, 1, 0)], [(0.3, 200, 0)], [(0.9, 3, 0)])
    assert np.argsort(-scores).tolist() == [4, 2, 3, 1, 0]
    assert scores[[2, 4]] == approx([-1, 1])  # a kind that never varies, as with K = 1, is left out


def test_a_single_detection_has_no_deviation():
    assert z([(0.9, 1, 1)], []).tolist() == [0, -1]


def test_the_core_set_is_the_greedy_batch():
    pool = [np.array([x]) for x in (10.0, 9, 4, 1)]
    # 10 is farthest from 0. That leaves 9 close to it, so 4 is next.
    order = core_set(PoolValues(pool, [np.zeros(1)], "mean", Round(Budget(2), 1)))
    assert (order.images.tolist(), order.scores) == ([0, 2], approx([10, 1, 4, 1]))
