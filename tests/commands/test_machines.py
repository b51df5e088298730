"""A grid over several GPUs or machines, and freeing its disk space."""

import json

import pytest

from aldet.commands.experiments import read_experiments
from aldet.commands.slots import slots
from aldet.records.errors import AldetError
from tests.making import commit, quick_study, shell


@pytest.mark.parametrize(
    ("processes", "jobs", "cards"),
    [
        (1, None, ["4", "5", "7"]),
        (1, 4, ["4", "5", "7", "4"]),
        (2, 2, ["4,5"] * 2),
        (3, None, [None]),
    ],
)
def test_each_run_gets_gpus_of_its_own(processes, jobs, cards):
    found = slots(["4", "5", "7"], processes, jobs)
    assert [each.get("CUDA_VISIBLE_DEVICES") for each in found] == cards


def test_more_processes_than_gpus_are_refused():
    with pytest.raises(AldetError, match="there are 1 GPUs"):
        slots(["0"], 2, None)


def test_two_clones_share_a_grid_through_a_folder_remote_and_prune_it(tmp_path):
    (first := tmp_path / "first/a subfolder").mkdir(parents=True)
    quick_study(first, cycles=2)
    (first / ".git").rename(first.parent / ".git")
    commit(first)
    shell(tmp_path, "git", "clone", "--quiet", "--bare", "first", "shared.git")
    shell(tmp_path, "git", "clone", "--quiet", "shared.git", "second")
    second = tmp_path / "second/a subfolder"
    shell(first, "git", "remote", "add", "origin", tmp_path / "shared.git")
    for clone in (first, second):
        shell(clone, "dvc", "remote", "add", "--local", "--default", "store", tmp_path / "store")
    grid = ["aldet", "grid", "random", "edges", "--seeds=0,1", "--jobs=2"]
    shell(first, *grid, "--part=1/2")
    shell(second, *grid, "--part=2/2")
    shell(second, "dvc", "exp", "push", "origin")
    shell(first, "dvc", "exp", "pull", "origin")

    runs = {each.name: each.run for each in read_experiments(first)}
    assert set(runs) == {"random-s0", "edges-s0", "random-s1", "edges-s1"}
    assert runs["random-s0"].cycles[0] == runs["edges-s0"].cycles[0]  # side by side, trained once

    def cache():
        return set(first.glob(".dvc/cache/files/*/*/*"))

    whole = cache()
    assert "Nothing was deleted" in shell(first, "aldet", "prune")
    assert cache() == whole
    shell(first, "aldet", "prune", "--delete")
    assert len(whole - cache()) == 8  # each run's model and predictions of c01
    assert "no pictures" not in shell(first, "aldet", "compare")
    stored = json.loads((first / "metrics/comparison.json").read_text())
    assert [each["seeds"] for each in stored["strategies"]] == [[0, 1], [0, 1]]

    assert " 0.0 MB  models" in shell(first, "aldet", "prune")
    shell(first, "dvc", "exp", "apply", "edges-s0")
    assert "Running stage 'train@c01'" in shell(first, "dvc", "repro", "train@c01")
