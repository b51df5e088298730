import numpy as np
import pytest
from pytest import approx

from aldet.acquisition.rounds import PoolValues, Round
from aldet.acquisition.strategies import find_strategy
from aldet.records.budget import PER_BOX, Budget, Prices
from aldet.records.evidence import Evidence
from tests.making import detections_of

CAR, BUS = 0, 1
BY_BOX, BY_IMAGE = Budget(9, PER_BOX), Budget(3)


def labelled(*images):
    """Each image is a list of classes."""
    return [(np.zeros((len(classes), 4)), np.array(classes, int)) for classes in images]


MOSTLY_CARS = labelled(*[[CAR] * 4] * 50, [BUS] * 4)


def order(pool, budget, labels=MOSTLY_CARS, name="recommended", seed=0):
    """Each image is a list of a class and a confidence."""
    strategy = find_strategy(name)
    values = [strategy.values(Evidence((detections_of(*rows),)))[0] for rows in pool]
    return strategy.utility.selector(PoolValues(values, [], "mean", Round(budget, 2, labels, seed)))


def test_gain_is_the_growth_in_log_examples_for_the_expected_cost():
    pool = [[(CAR, 0.8), (BUS, 0.4), (BUS, 0.4)]]
    (score,) = order(pool, Budget(9, Prices(2, 1))).scores
    cars, buses = 1 * 0.2, np.sqrt(2) * 0.5 * 0.6
    # The only image is the mean one, and so has the labelled images' four boxes.
    assert score == approx((np.log1p(cars / 101) + np.log1p(buses / 3)) / (2 + 4))


def test_it_prefers_the_rare_class_and_then_the_sparse_image():
    crowded = [(BUS, 0.5)] + [(CAR, 0.5)] * 20
    pool = [[(CAR, 0.5)], [(BUS, 0.5)], crowded, []]
    assert order(pool, BY_BOX).images[0] == 1
    assert order(pool, BY_BOX).scores[3] == 0
    assert order(pool, BY_IMAGE).images[0] == 2


def test_objects_of_a_class_are_worth_more_in_separate_images():
    assert order([[(BUS, 0.5)] * 4, [(BUS, 0.5)]], BY_BOX).images[0] == 1


def test_a_faint_best_guess_is_an_object_unless_the_labels_show_empty_images():
    pool = [[(BUS, 0.06)], [(BUS, 0.4)], [(BUS, 0.9)]]
    assert order(pool, BY_BOX).images[0] == 0
    assert order(pool, BY_BOX, MOSTLY_CARS + labelled(*[[]] * 50)).images[0] == 1
    assert order(pool, BY_IMAGE).images[0] == 1


def test_junk_makes_an_image_cost_more():
    assert order([[(BUS, 0.1)] + [(CAR, 0.06)] * 9, [(BUS, 0.1)]], BY_BOX).images[0] == 1


def test_a_batch_spreads_over_the_classes_even_without_labels():
    pool = [[(CAR, 0.5)] * 6] * 30 + [[(BUS, 0.5)] * 2] * 30
    assert 5 <= (order(pool, Budget(20), []).images[:20] >= 30).sum() <= 10


@pytest.mark.parametrize("classes", [[CAR], [CAR, BUS]])
def test_without_a_rare_class_boxes_are_bought_by_lot(classes):
    pool = [[(kind, 0.5)] * n for n in range(1, 11) for kind in classes]
    labels = labelled(*[classes] * 20)
    first, other = (order(pool, BY_BOX, labels, seed=seed) for seed in (0, 1))
    assert first.by_lot and sorted(first.images) == list(range(len(pool)))
    assert first.images.tolist() != other.images.tolist()
    assert not order(pool, BY_IMAGE, labels).by_lot


def test_the_lot_passes_over_a_pool_of_mostly_empty_images():
    drawn = order([[(CAR, 0.5)], [(CAR, 1.0)], [(CAR, 1.0)]] + [[]] * 20, BY_BOX, labelled([CAR]))
    assert drawn.by_lot and sorted(drawn.images) == [0, 1, 2]


@pytest.mark.parametrize("budget", [BY_BOX, BY_IMAGE])
@pytest.mark.parametrize("labels", [[], labelled([]), MOSTLY_CARS])
def test_a_pool_without_detections_scores_zero(budget, labels):
    assert order([[], []], budget, labels).scores.tolist() == [0, 0]


def test_the_control_evens_the_classes_and_ignores_doubt():
    pool = [[(CAR, 0.5)], [(BUS, 0.9)], [(BUS, 0.3)], [(BUS, 0.3)]]
    assert order(pool, BY_BOX, name="balanced").images.tolist() == [1, 2, 3, 0]
    assert order(pool, BY_BOX).images.tolist()[:3] == [2, 3, 1]
