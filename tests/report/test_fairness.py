from dataclasses import replace

import pytest

from aldet.records.errors import AldetError
from aldet.report.fairness import refuse_mixing
from benchmarks.made_up import made_up_run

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
