"""`aldet compare --records`, without the figures, which test_page.py draws."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from aldet.commands.cli.app import app
from aldet.records.errors import AldetError
from aldet.records.files import save
from aldet.records.results import Resampled
from aldet.report import comparison
from benchmarks.made_up import made_up_run
from tests.making import ROOT

SLOW, FAST = [0.1, 0.2, 0.3, 0.4], [0.1, 0.4, 0.5, 0.6]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(comparison, "draw_all", lambda *_, **__: [])


@pytest.fixture
def record(tmp_path):
    def write(strategy, ap50, name="", luck=None, **sections):
        for seed in range(3):
            run = made_up_run(strategy, seed, ap50, **sections)
            run = run if luck is None else resampled(run, luck)
            save(tmp_path / "runs" / f"{name or strategy}-s{seed}.json", run)

    return write


def resampled(run, luck):
    def cycle(each):
        ap50 = each.evaluation.overall.ap50 + luck * np.tile([1, -1], 50)
        found = Resampled.of(ap50, ap50 / 2)
        changes = {"resampled": found, "resampled_classes": {"car": found, "bus": found}}
        return replace(each, evaluation=replace(each.evaluation, **changes))

    return replace(run, cycles=list(map(cycle, run.cycles)))


def compare(*options):
    command = ["compare", "--records", "runs", "--out", "out", *options]
    printed = CliRunner().invoke(app, command, catch_exceptions=False).output
    stored = json.loads(Path("out/metrics/comparison.json").read_bytes())
    return printed, {each["label"]: each for each in stored["strategies"]}


def test_the_saving_is_printed_stored_and_tabulated(record, tmp_path):
    record("random", SLOW, luck=0)
    record("gain", FAST, luck=0.01)
    printed, stored = compare()
    saved = stored["gain"]["boxes_saved"]
    assert (saved["mean"], saved["target_ap"]) == approx((0.5, 0.4))
    assert (stored["gain"]["money_saved"], stored["random"]["boxes_saved"]) == (None, None)
    assert "final AP50 of 40.0 points" in printed and "Boxes saved: 50% (45% to 52%)" in printed
    tables = (tmp_path / "out/plots/comparison/results.md").read_text("utf-8")
    assert "| gain | random | 40.0 | 50% (45% to 52%) | 50% (45% to 52%) | 3 of 3 |" in tables
    assert "| bus | 200 | 100 | 100 | 40.0 | 60.0 | +20.0 (+18.0 to +22.0) |" in tables
    assert "seeds only" not in printed + tables


def test_one_run_without_resamples_leaves_the_seeds_only(record):
    record("random", SLOW)
    record("gain", FAST, luck=0.01)
    printed, stored = compare()
    assert "seeds only" in printed and not stored["gain"]["covers_test_images"]


def test_money_coco_ap_and_a_rival(record):
    prices = {"unit": "money", "price_image": 1.0, "price_box": 0.1}
    record("entropy", SLOW, acquire=prices)
    record("gain", FAST, acquire=prices)
    printed, stored = compare("--against", "entropy", "--metric", "AP")
    assert "gain: Better than entropy per image and per box and for the money." in printed
    saved = stored["gain"]["money_saved"]
    assert (saved["needed"], saved["baseline_needed"], saved["target_ap"]) == approx((30, 60, 0.2))


@pytest.mark.parametrize(
    ("against", "share"), [("random", 0), ("random,model.loss_module=false", 0.5)]
)
def test_a_variant_against_its_own_baseline_or_another_variants(record, against, share):
    record("random", SLOW)
    for strategy in ("random", "gain"):
        record(strategy, FAST, f"{strategy}-more", model={"loss_module": True})
    _, stored = compare("--sweep", "model.loss_module", "--against", against)
    assert stored["gain, model.loss_module=True"]["boxes_saved"]["mean"] == approx(share)


@pytest.mark.parametrize("number", [1, 2])
def test_released_records_compare(number, tmp_path):
    (stored,) = (ROOT / "tests/stored").glob(f"*{number}/run.json")
    (tmp_path / "runs").mkdir()
    shutil.copy(stored, tmp_path / "runs")
    assert "No verdict is possible" in compare()[0]
    assert "unrecorded version" in (tmp_path / "out/plots/comparison/index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["random-*", "--against", "randm"], "Did you mean 'random'"),
        (["--metric", "map"], "Choose from: ap50, ap"),
        (["--current"], "name the runs"),
        (["--records", "nowhere"], "not a folder"),
        (["--records", "."], "holds no record"),
        ([], "Name the records to compare, or give --sweep evaluate.split"),
        (["random-*", "--out", "runs/random-s0.json"], "is a file"),
        (["--sweep", "evaluate.split", "--against", "random, evaluate.split=test"], "differ"),
    ],
)
def test_bad_questions_are_refused(record, options, message):
    record("random", SLOW)
    record("gain", FAST, evaluate={"split": "val"})
    with pytest.raises(AldetError, match=message):
        compare(*options)


def test_a_file_that_is_no_run_is_named(record, tmp_path):
    record("random", SLOW)
    (tmp_path / "runs/._random-s0.json").write_bytes(b"\0")  # as macOS leaves them
    assert list(compare()[1]) == ["random"]
    (tmp_path / "runs/notes.json").write_text("{}")
    with pytest.raises(AldetError, match=r"notes.json(.|\n)*must be a run"):
        compare()
