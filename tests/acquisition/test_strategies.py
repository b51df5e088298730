"""What must hold for every entry of the table of utilities, new ones too."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import CODES, UTILITIES, Utility, find_strategy
from aldet.detectors.model import Model
from aldet.records.budget import Budget
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import Evidence, Need, View
from aldet.records.images import Image, ImageSet
from aldet.records.labels import Labels
from aldet.records.sections import ScoreSettings
from aldet.round.checks import usable_families
from aldet.round.ordering import ranked
from aldet.round.scoring import Measured, Scoring
from aldet.runtime.scratch import Scratch
from aldet.study.folder import Study
from aldet.study.score import score_pool
from aldet.training.job import TrainingJob
from tests.making import ROOT, detections_of, tiny_settings

PAPERS = ("faster_rcnn", "ssd")
ASKING = [
    (name, detector)
    for name, utility in UTILITIES.items()
    for detector in usable_families(find_strategy(name))
    if utility.needs and detector in PAPERS
]
OF_EVIDENCE = [name for name, each in UTILITIES.items() if each.asks_model]


def run_round(name, source, pool, labelled, now, settings=None):
    scoring = Scoring(find_strategy(name), source, settings or ScoreSettings(), Scratch())
    scored = scoring.score(pool, labelled, now)
    order = scoring.run_selector(scored, pool, now) if isinstance(scored, Measured) else scored
    return ranked(pool.ids, order, "top_k", now.seed)


class Given:
    """A predictor of the evidence that it was made with, for images named 0, 1 and so on."""

    def __init__(self, *found):
        self.found = found
        self.images = ImageSet(ROOT, [Image(str(n), "", 9, 9, "") for n in range(len(found))])

    def evidence(self, images, request):
        return (self.found[int(name)] for name in images.ids)

    def order(self, name, seed=0):
        now = Round(Budget(4), 2, [(np.zeros((0, 4)), np.zeros(0, int))], seed)
        return run_round(name, self, self.images, self.images.only(["0"]), now)


def all_evidence(found):
    count, maps = len(found.scores), (np.zeros((2, 3, 4, 4), np.float32),)
    evidence = Evidence((found, found), maps, 1, found, np.zeros((count, 4)), np.zeros(3), 0.0)
    return replace(evidence, features=np.ones((count, 5)), views=(View(found.boxes, found),))


@pytest.fixture(scope="module")
def scorer(finished):
    """Scores of a weak model, trained once for all strategies that train alike."""
    pool, labels = finished.images("pool"), Labels.load(finished.labels_file("pool"))
    settings, models = finished.settings, {}
    given = {name: tiny_settings(model={"detector": name}).model for name in PAPERS}

    def scores(name, detector, ids=tuple(pool.ids[2:])):
        model = find_strategy(name).model_settings(given[detector])
        if (key := model.model_dump_json()) not in models:
            job = TrainingJob(pool, labels, settings.train)
            models[key] = Model.train(model, Checkpoint(), job)
        now = Round(Budget(4), len(labels.class_names), labels.all_targets()[:2])
        images, labelled = pool.only(list(ids)), pool.only(pool.ids[:2])
        return run_round(name, models[key], images, labelled, now, settings.score)

    return scores


@pytest.mark.parametrize(("name", "detector"), ASKING)
def test_scores_are_finite_varied_and_repeatable(scorer, name, detector):
    first, second = scorer(name, detector), scorer(name, detector)
    assert first == second
    assert len(first) == 16
    assert np.isfinite(list(first.values())).all()
    assert len(set(first.values())) > 1 or name == "object_count"  # this model is sure of nothing


# k-means starts from drawn images.
@pytest.mark.parametrize(("name", "detector"), [each for each in ASKING if each[0] != "diversity"])
def test_a_score_does_not_depend_on_batching_or_order(scorer, name, detector):
    whole, utility = scorer(name, detector), UTILITIES[name]
    part = scorer(name, detector, list(whole)[:: -1 if utility.pooled or utility.selector else -5])
    assert part == pytest.approx({image: whole[image] for image in part}, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("name", OF_EVIDENCE)
def test_images_with_nothing_in_them_get_finite_scores(name):
    scores = list(Given(*[all_evidence(detections_of())] * 2).order(name).values())
    utility = UTILITIES[name]
    assert np.isfinite(scores).all() if utility.pooled or utility.selector else scores == [0, 0]


@pytest.mark.parametrize("name", OF_EVIDENCE)
def test_equal_images_are_ordered_by_the_seeded_lot(name):
    pool = Given(*[all_evidence(detections_of((0, 0.6)))] * 30)
    first, again, other = (list(pool.order(name, seed)) for seed in (0, 0, 1))
    assert (first, sorted(first)) == (again, sorted(pool.images.ids))
    assert first[0] != other[0]


@pytest.mark.parametrize("name", ["gain", "entropy-sum", "most_boxes", "ppal", "pal"])
@pytest.mark.parametrize("softmax", [True, False])
def test_no_detectors_junk_outranks_real_detections(name, softmax):
    junk, real = detections_of(*[(0, 0.06)] * 100), detections_of(*[(0, 0.5)] * 3)
    found = [each if softmax else replace(each, probabilities=None) for each in (junk, real)]
    assert list(Given(*map(all_evidence, found)).order(name)) == ["1", "0"]


def test_the_papers_mean_counts_every_detection():
    found = Evidence((detections_of(*[(0, 0.06)] * 9, (0, 0.5), classes=1),))
    assert Given(found).order("entropy")["0"] == pytest.approx((9 * 0.327445 + 1) / 10)


def test_values_of_any_shape_are_stored_whole(tmp_path):
    values = Measured([np.ones((2, 3)), np.zeros((0, 3))], [np.arange(4.0)])
    values.save(tmp_path / "values.npz")
    np.testing.assert_equal(vars(Measured.load(tmp_path / "values.npz")), vars(values))


def test_a_utility_gets_the_picture_beside_the_detections(copy, monkeypatch):
    def measure(evidence):
        return np.array([evidence.picture.ndim + 10 * len(evidence.samples)])

    both = Utility("", Need.PICTURE | Need.DETECTIONS, [measure], sampled=False)
    monkeypatch.setitem(UTILITIES, "mine", both)
    assert set(score_pool(copy, 1, find_strategy("mine"))[0].scores.values()) == {12}


def test_random_scores_follow_the_seed(copy):
    studies = [Study(copy.root, tiny_settings(seed=seed)) for seed in (0, 0, 1)]
    first, again, other = (score_pool(each, 1, find_strategy("random"))[0] for each in studies)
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
