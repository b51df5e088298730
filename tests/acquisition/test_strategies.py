"""What must hold for every entry of the table of utilities, new ones too."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import CODES, UTILITIES, Utility, find_strategy
from aldet.records.budget import Budget
from aldet.records.errors import AldetError
from aldet.records.evidence import GIVES, Detections, Evidence, Need
from aldet.records.labels import Labels
from aldet.records.sections import ModelSettings
from aldet.runtime.scratch import Scratch
from aldet.study.folder import Study
from aldet.study.score import score_pool
from aldet.study.scoring import Scoring
from aldet.training.loop import Lesson, train_model
from tests.making import ROOT, tiny_settings

PAIRS = [(name, d) for name, each in UTILITIES.items() for d in GIVES if each.needs in GIVES[d]]
ASKING = [(name, detector) for name, detector in PAIRS if UTILITIES[name].needs]


@pytest.fixture(scope="module")
def scorer(finished):
    """Scores of a weak model, trained once for all strategies that train alike."""
    pool, labels = finished.images("pool"), Labels.load(finished.labels_file("pool"))

    @cache
    def trained(design):
        model = ModelSettings.model_validate_json(design)
        return train_model(model, {}, Lesson(pool, labels, finished.settings.train), (0, 0))[0]

    def scores(name, detector, ids=tuple(pool.ids[2:])):
        strategy, model = find_strategy(name), finished.settings.model
        design = strategy.model_settings(model.model_copy(update={"detector": detector}))
        model = trained(design.model_dump_json())
        images, labelled = pool.only(list(ids)), pool.only(pool.ids[:2])
        now = Round(Budget(4), len(labels.class_names), [labels.targets(n) for n in (0, 1)])
        scoring = Scoring(strategy, model, finished.settings.score, Scratch())
        return scoring.scores(images, labelled, now)

    return scores


@pytest.mark.parametrize(("name", "detector"), ASKING)
def test_scores_are_finite_varied_and_repeatable(scorer, name, detector):
    first, second = scorer(name, detector), scorer(name, detector)
    assert first == second
    assert len(first) == 16
    assert np.isfinite(list(first.values())).all()
    assert len(set(first.values())) > 1 or name == "object_count"  # this model is sure of nothing


@pytest.mark.parametrize(("name", "detector"), ASKING)
def test_a_score_does_not_depend_on_batching_or_order(scorer, name, detector):
    whole = scorer(name, detector)
    part = scorer(name, detector, list(whole)[:: -1 if UTILITIES[name].pooled else -5])
    assert part == pytest.approx({image: whole[image] for image in part}, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("name", [name for name, each in UTILITIES.items() if each.needs])
def test_images_with_nothing_in_them_get_finite_scores(name):
    nothing = Detections(np.zeros((0, 4)), np.zeros(0, int), np.zeros((0, 3)))
    maps = (np.zeros((2, 3, 4, 4), np.float32),)
    evidence = Evidence((nothing, nothing), maps, 1, nothing, np.zeros((0, 4)), np.zeros(3), 0.0)
    evidence = replace(evidence, features=np.zeros((0, 5)), picture=np.zeros((4, 4)))

    def look(chosen, measure, _):
        return [measure(evidence) for _ in chosen]

    strategy, now = (
        find_strategy(name),
        Round(Budget(1), 2, [(nothing.boxes, nothing.classes)], 0, look),
    )
    values = [strategy.values(evidence)]
    scores = strategy.scores(values * 2, values, now)
    assert np.isfinite(scores).all() if strategy.utility.pooled else scores == [0, 0]


def test_random_scores_follow_the_seed(copy):
    studies = [Study(copy.root, tiny_settings(seed=seed)) for seed in (0, 0, 1)]
    first, again, other = (score_pool(each, 1, find_strategy("random")).scores for each in studies)
    assert first == again != other


def test_codes_and_names_agree():
    assert find_strategy("cbx") == find_strategy("bald-max") == find_strategy("bald", "max")
    assert [find_strategy(code).name for code in ("rdm", "cbm", "ob95")] == [
        "random",
        "bald",
        "objectness_bald-p95",
    ]
    assert len({find_strategy(code) for code in CODES}) == 15


def test_a_code_is_not_silently_overruled():
    with pytest.raises(AldetError, match="Set aggregation to auto"):
        find_strategy("cbx", "mean")


@pytest.mark.parametrize("step", ["check", "prepare", "score", "select", "annotate", "report"])
def test_light_steps_import_no_torch(step):
    code = f"import sys, aldet.study.{step}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


def test_a_score_that_is_not_finite_names_its_utility(copy, monkeypatch):
    faulty = Utility("", Need.OBJECTNESS, [lambda evidence: np.array([np.nan])])
    monkeypatch.setitem(UTILITIES, "mine", faulty)
    with pytest.raises(AldetError, match=r"mine scored generated-train-\d+ as nan"):
        score_pool(copy, 1, find_strategy("mine"))
