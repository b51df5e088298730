"""Each formula against values worked out on paper."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from aldet.acquisition import utilities
from aldet.acquisition.aggregations import aggregate
from aldet.acquisition.selection import tied_share, top_k
from aldet.acquisition.strategies import find_strategy
from aldet.records import clusters
from aldet.records.boxes import iou
from aldet.records.evidence import Detections, Evidence

BOX, FAR = (0, 0, 10, 10), (50, 50, 60, 60)
FIRST, SECOND = (0, 1, 0, 0), (0, 0, 1, 0)


def evidence(*samples, objectness=(), min_cluster_size=1):
    """Each sample is a list of (box, probabilities)."""

    def detections(rows):
        boxes, probabilities = (np.array(column, np.float32) for column in zip(*rows, strict=True))
        return Detections.of_distributions(
            boxes, probabilities[:, 1:].argmax(axis=1), probabilities
        )

    maps = tuple(np.array(level, np.float32)[:, None, None] for level in objectness)
    return Evidence(tuple(map(detections, samples)), maps, min_cluster_size)


def test_entropy():
    rows = [(BOX, (0.25,) * 4), (BOX, FIRST), (BOX, (0.5, 0.25, 0.25, 0))]
    # The last has 1.5 bits of the 2 that four classes allow.
    assert utilities.entropy(evidence(rows)) == approx([1, 0, 0.75])


def test_entropy_of_a_single_class_counts_background():
    assert utilities.entropy(evidence([(BOX, (0.5, 0.5))])) == approx([1])


def test_bald():
    # The mean has 1 bit and each sample none, of the 2 that four classes allow.
    assert utilities.bald(evidence([(BOX, FIRST)], [(BOX, SECOND)])) == approx([0.5])
    unsure = [(BOX, (0.25,) * 4)]
    assert utilities.bald(evidence(unsure, unsure)) == approx([0])
    # H(0.5, 0.5) - H(0.75, 0.25) = 1 - 0.811278 bits
    mild = evidence([(BOX, (0.25, 0.75))], [(BOX, (0.75, 0.25))])
    assert utilities.bald(mild) == approx([0.188722], abs=1e-6)


def test_eiou():
    # The mean box is 10 x 12. The IoUs with it are 100/120 and 120/140.
    two = evidence([(BOX, FIRST)], [((0, 0, 10, 14), FIRST)])
    assert utilities.eiou(two) == approx([1 - (5 / 6 + 6 / 7) / 2])


def test_objectness_reads_every_level():
    maps = evidence(objectness=[[[0.5, 1.0], [0.5, 0.0]], [[0.25], [0.75]]])
    assert utilities.objectness_entropy(maps) == approx([1, 0, 0.811278], abs=1e-6)
    assert utilities.objectness_bald(maps) == approx([0, 1, 0.188722], abs=1e-6)


def test_all_is_the_mean_of_three_means():
    found = evidence(
        [(BOX, FIRST)], [((0, 0, 10, 14), SECOND)], objectness=[[[0.5, 1.0], [0.5, 0.0]]]
    )
    assert find_strategy("all").score(found) == approx((0.5 + 0.5 + 13 / 84) / 3)


def test_a_singleton_is_kept_unless_a_minimum_size_is_set():
    samples = [(BOX, FIRST), (FAR, FIRST)], [(BOX, SECOND)]
    assert sorted(utilities.bald(evidence(*samples))) == approx([0, 0.5])
    assert utilities.bald(evidence(*samples, min_cluster_size=2)) == approx([0.5])
    assert len(utilities.eiou(evidence(*samples, min_cluster_size=3))) == 0


def test_clusters_do_not_chain_through_a_crowd():
    # Neighbours are 0.40 and 0.46 apart, the ends 0.71: on average 0.59 from the first pair.
    crowd = [[((x, 0, x + 10, 10), FIRST)] for x in (0, 2.5, 5.5)]
    assert sorted(evidence(*crowd).clusters.sizes) == [1, 2]


@pytest.mark.parametrize(
    ("name", "expected"), [("mean", 50), ("max", 100), ("sum", 5050), ("p95", 95), ("p99", 99)]
)
def test_aggregations(name, expected):
    assert aggregate(name, np.arange(101.0)) == approx(expected)
    assert aggregate(name, np.zeros(0)) == 0


def test_top_k_takes_the_highest_first():
    order = top_k(np.array([0.1, 0.9, 0.5, 0.9]), 3, np.random.default_rng(0))
    assert (set(order[:2]), order[2]) == ({1, 3}, 2)


def test_ties_go_by_seeded_lot_and_are_counted():
    scores = np.array([1.0] + [0.5] * 20)
    first, again, other = (top_k(scores, 4, np.random.default_rng(s)).tolist() for s in (0, 0, 1))
    assert first == again != other
    assert (first[0], tied_share(scores.tolist(), 4), tied_share([0.9, 0.9, 0.5], 2)) == (
        0,
        0.75,
        0,
    )


def test_a_short_pool_is_taken_whole():
    assert top_k(np.array([0.2, 0.7]), 5, np.random.default_rng(0)).tolist() == [1, 0]


def jittered(objects, samples, side):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, side, (objects, 2))
    boxes = np.tile(np.hstack([corners, corners + 20]), (samples, 1))
    return (boxes + rng.normal(0, 1.5, boxes.shape)).astype(np.float32)


def test_clustering_in_groups_gives_the_clusters_of_the_whole_matrix():
    boxes = jittered(40, 20, side=120)
    found = clusters.cluster(boxes, np.arange(len(boxes))[:, None])
    members = np.split(found.probabilities[:, 0], np.cumsum(found.sizes)[:-1])
    distances = squareform(1 - iou(boxes[:, None], boxes), checks=False)
    labels = fcluster(linkage(distances, "average"), 0.5, "distance")
    assert len(boxes) > clusters.BLOCK
    assert {tuple(each) for each in members} == {tuple(np.flatnonzero(labels == n)) for n in labels}


def test_many_samples_are_clustered_in_little_memory():
    boxes = jittered(60, 100, side=1000)
    tracemalloc.start()
    clusters.cluster(boxes, np.zeros((len(boxes), 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(boxes) ** 2  # less than the matrix alone would take
