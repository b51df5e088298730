import json
from dataclasses import replace

import pytest

from aldet.records.errors import AldetError
from aldet.records.files import decode
from aldet.records.results import Run
from aldet.report.fairness import refuse_mixing
from benchmarks.made_up import made_up_run
from tests.making import ROOT

BASE = made_up_run("random", 0, [0.1, 0.2])


def other(**sections):
    return made_up_run("bald", 1, [0.1, 0.2], **sections)


def resting_on(run, **digests):
    return replace(run, fingerprint=replace(run.fingerprint, **digests))


def test_a_changed_setting_is_named_unless_it_is_swept():
    runs = {"a": BASE, "b": other(train={"lr": 0.5})}
    with pytest.raises(AldetError, match=r"train.lr is [\d.]+ in a, and 0.5 in b"):
        refuse_mixing(runs, [])
    assert refuse_mixing(runs, ["train.lr"]) is None


@pytest.mark.parametrize("part", ["data", "weights", "code"])
def test_other_data_weights_or_code_are_refused(part):
    with pytest.raises(AldetError, match=f"{part} is {part} in a, and new in b"):
        refuse_mixing({"a": BASE, "b": resting_on(other(), **{part: "new"})}, ["train.lr"])


def test_a_swept_split_excuses_other_data_only_between_its_values():
    smaller = resting_on(other(split={"pool": 10}), data="new")
    assert refuse_mixing({"a": BASE, "b": smaller}, ["split.pool"]) is None
    with pytest.raises(AldetError, match="the data"):
        refuse_mixing({"a": BASE, "b": resting_on(other(), data="new")}, ["split.pool"])


def test_moved_data_a_new_utility_and_a_ceiling_may_be_compared():
    moved = resting_on(other(data={"path": "/elsewhere"}), strategies="new")
    ceiling = replace(other(acquire={"first": 10**9}), pool_images=10)
    assert refuse_mixing({"a": BASE, "b": moved, "c": ceiling}, []) is None


def test_two_versions_of_one_utility_are_not_pooled():
    with pytest.raises(AldetError, match="the code of bald"):
        refuse_mixing({"a": other(), "b": resting_on(other(), strategies="new")}, [])


def with_model(run, model, train):
    return replace(run, settings=run.settings | {"model": model, "train": train})


def test_a_key_that_only_one_run_has_is_a_difference():
    a = with_model(BASE, {"detector": "mine"}, {})
    with pytest.raises(AldetError, match=r"train.depth is not set in a, and 3 in b"):
        refuse_mixing({"a": a, "b": with_model(other(), {"detector": "mine"}, {"depth": 3})}, [])


def test_families_are_compared_only_in_a_sweep_and_each_with_one_code():
    mine = resting_on(with_model(other(), {"detector": "mine"}, {"lr": 9}), detector="one")
    with pytest.raises(AldetError, match=r"give --sweep model\.detector"):
        refuse_mixing({"a": BASE, "b": mine}, [])
    assert refuse_mixing({"a": BASE, "b": mine}, ["model.detector"]) is None
    with pytest.raises(AldetError, match="the code of the detector mine"):
        refuse_mixing({"a": mine, "b": resting_on(mine, detector="two")}, ["model.detector"])


@pytest.mark.parametrize("stored_format", [1, 2])
def test_stored_runs_compare_among_themselves(stored_format):
    stored = json.loads((ROOT / "tests/stored/format1/run.json").read_bytes())
    run = decode(json.dumps(stored | {"format": stored_format}), Run, "a run")
    assert refuse_mixing({"a": run, "b": replace(run, strategy="other", seed=9)}, []) is None
    with pytest.raises(AldetError, match="cannot be compared"):
        refuse_mixing({"a": run, "b": BASE}, [])
