"""Budgets in boxes and money: the oracle charges the true cost, and cost decides the steps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.records.labels import Labels
from aldet.study.annotate import annotate
from aldet.study.first_batch import first_batch
from aldet.study.folder import Offer, Study, Training
from aldet.study.run import run_cycle, run_study
from tests.making import tiny_settings

BOXES = {"unit": "boxes", "first": 20, "batch": 25}
MONEY = {"unit": "money", "first": 8, "batch": 8, "price_image": 0.5, "price_box": 0.25}


@pytest.mark.parametrize(("acquire", "image", "box"), [(BOXES, 0, 1), (MONEY, 0.5, 0.25)])
def test_the_oracle_labels_in_the_offered_order_until_the_budget_is_spent(
    copy, acquire, image, box
):
    study = replace(copy, settings=tiny_settings(utility="random", acquire=acquire))
    first_batch(study)
    annotate(study, 0)
    pool, batch = Labels.load(study.labels_file("pool")), study.selection(0).batch
    assert batch == load(study.offer_file(0), Offer).images[: len(batch)]
    costs = np.cumsum([image + box * len(pool.only([name]).boxes) for name in batch])
    assert costs[-2] < acquire["first"] <= costs[-1] == study.labelled(0).spent


def test_strategies_get_the_same_budget_and_the_same_steps(copy):
    images, steps, train = set(), set(), {"epochs": 3, "min_steps": 0, "batch": 1}
    for utility in ("most_boxes", "fewest_boxes", "random"):
        study = replace(copy, settings=tiny_settings(utility=utility, acquire=BOXES, train=train))
        first_batch(study)
        run_cycle(study, 0)
        run_cycle(study, 1)
        last = Labels.load(study.labels_file("pool")).only(study.selection(1).batch[-1:])
        assert 45 <= len(study.labels(1).boxes) < 45 + len(last.boxes)  # c00's overdraft counts
        images.add(len(study.labelled(1).images))
        steps.add(len(load(study.training_file(1), Training).losses))
    assert (len(images) > 1, len(steps)) == (True, 1)


def test_a_run_in_money_is_reported_in_money(tmp_path):
    run_study(Study(tmp_path, tiny_settings(utility="recommended", acquire=MONEY)))
    curve = pd.read_csv(tmp_path / "plots/curve.csv")
    assert list(curve["money"]) == list(0.5 * curve["images"] + 0.25 * curve["boxes"])
    assert (tmp_path / "plots/figures/curve-money.png").is_file()


@pytest.mark.parametrize("acquire", [{"unit": "money"}, {"unit": "boxes", "price_box": 0.1}])
def test_prices_and_money_go_together(acquire):
    with pytest.raises(AldetError, match="set unit to money and give price_image or price_box"):
        tiny_settings(acquire=acquire)
