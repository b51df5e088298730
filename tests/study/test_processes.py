"""Two gloo processes on the loopback device, against one."""

import shutil
from dataclasses import replace

import pytest
import torch

from aldet.detectors import predict
from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.runtime.device import BATCH_PIXELS
from aldet.runtime.journal import Journal
from aldet.runtime.processes import World
from aldet.study.annotate import annotate
from aldet.study.evaluate import evaluate
from aldet.study.folder import Metrics, Scores
from aldet.study.run import run_cycle
from aldet.study.score import score
from aldet.study.select import select
from aldet.study.train import train
from tests.making import tiny_settings


@pytest.fixture
def one_thread(monkeypatch):
    """The number of threads changes the rounding."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    yield
    torch.set_num_threads(before)


def in_turn(work, processes):
    for rank in range(processes):
        work(World(rank, processes))


def test_two_processes_give_the_very_results_of_one(copy, tmp_path, one_thread, monkeypatch):
    monkeypatch.setitem(BATCH_PIXELS, "cpu", 5 * 128 * 80)  # unequal shares
    # Nine images: the last batch of an epoch leaves the second process without one.
    one = replace(copy, settings=tiny_settings(acquire={"batch": 3}, train={"at_once": 2}))
    shared = tiny_settings(acquire={"batch": 3}, train={"processes": 2})
    two = replace(copy, root=shutil.copytree(copy.root, tmp_path / "two"), settings=shared)
    run_cycle(one, 1)
    for step in (score, select, annotate, train):
        step(two, 1)
    monkeypatch.setattr(predict, "run_together", in_turn)  # scoring has started real ones
    evaluate(two, 1)
    assert load(two.scores_file(1), Scores).scores == load(one.scores_file(1), Scores).scores
    assert two.selection(1) == one.selection(1)
    assert two.model_file(1).read_bytes() == one.model_file(1).read_bytes()
    assert two.predictions_file(1).read_bytes() == one.predictions_file(1).read_bytes()
    assert load(two.metrics_file(1), Metrics).evaluation.overall.boxes > 0
    pages = two.root.glob(".aldet/unfinished/evaluate-c01/*/*.page")
    assert sorted(page.stem for page in pages) == ["0", "5"]  # one from each process


def test_a_fault_in_the_processes_reaches_the_user(copy):
    with pytest.raises(AldetError, match="no model was saved"):
        train(replace(copy, settings=tiny_settings(train={"lr": 1e12, "processes": 2})), 0)


@pytest.mark.parametrize("batches", [[[0], [2]], [[0, 1], [1, 2]]])
def test_a_lost_or_repeated_image_cannot_pass(tmp_path, batches):
    for batch in batches:
        Journal(tmp_path).record([batch], iter([[]] * 2), quiet=True)
    with pytest.raises(AssertionError, match="lost or repeated"):
        Journal(tmp_path).whole(3)
