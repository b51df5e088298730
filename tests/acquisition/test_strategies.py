"""What must hold for every entry of the table of utilities, new ones too."""

import subprocess
import sys

import numpy as np
import pytest

from aldet.acquisition.strategies import CODES, UTILITIES, Utility, find_strategy
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need
from aldet.study.score import score_pool
from tests.making import ROOT


@pytest.mark.parametrize("name", UTILITIES)
def test_scores_are_finite_varied_and_repeatable(finished, name):
    pool = finished.images("pool")
    first, second = (score_pool(finished, 1, find_strategy(name), pool).scores for _ in range(2))
    assert first == second
    assert list(first) == pool.ids
    assert np.isfinite(list(first.values())).all()
    assert len(set(first.values())) > 1


@pytest.mark.parametrize("name", [name for name, each in UTILITIES.items() if each.needs])
def test_a_score_does_not_depend_on_the_rest_of_the_pool(finished, name):
    pool, strategy = finished.images("pool"), find_strategy(name)
    whole = score_pool(finished, 1, strategy, pool).scores
    part = score_pool(finished, 1, strategy, pool.only(pool.ids[::-5])).scores
    assert part == pytest.approx({image: whole[image] for image in part}, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("name", [name for name, each in UTILITIES.items() if each.needs])
def test_an_image_with_nothing_in_it_scores_zero(name):
    nothing = Detections(np.zeros((0, 4)), np.zeros(0, int), np.zeros((0, 3)))
    evidence = Evidence((nothing, nothing), (np.zeros((2, 3, 4, 4), np.float32),))
    assert find_strategy(name).score(evidence) == 0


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


@pytest.mark.parametrize("step", ["check", "prepare", "score", "select", "report"])
def test_light_steps_import_no_torch(step):
    code = f"import sys, aldet.study.{step}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


def test_a_score_that_is_not_finite_names_its_utility(finished, monkeypatch):
    faulty = Utility("", Need.OBJECTNESS, [lambda evidence: np.array([np.nan])])
    monkeypatch.setitem(UTILITIES, "mine", faulty)
    with pytest.raises(AldetError, match="mine scored generated-train-00000 as nan"):
        score_pool(finished, 1, find_strategy("mine"), finished.images("pool"))
