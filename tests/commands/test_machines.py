"""A grid over several GPUs or machines, and freeing its disk space."""

import pytest

from aldet.commands.experiments import final_files, read_experiments
from aldet.commands.grid import run_grid
from aldet.commands.prune import prune
from aldet.commands.slots import slots
from aldet.plugins import unload_plugins
from aldet.records.errors import AldetError
from tests.making import commit, quick_study, shell
from tests.writers import put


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


def test_two_clones_share_a_grid_through_a_folder_remote_and_prune_it(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path / "features"))  # which `prune` empties
    (first := tmp_path / "first/a subfolder").mkdir(parents=True)
    quick_study(first, cycles=2)
    (first / ".git").rename(first.parent / ".git")
    commit(first)
    shell(tmp_path, "git", "clone", "--quiet", "--bare", "first", "shared.git")
    shell(tmp_path, "git", "clone", "--quiet", "shared.git", "second")
    second = tmp_path / "second/a subfolder"
    shell(first, "git", "remote", "add", "origin", tmp_path / "shared.git")
    for clone in (first, second):
        remote = f"[core]\nremote = store\n['remote \"store\"']\nurl = {tmp_path / 'store'}\n"
        put(clone / ".dvc/config.local", remote)
    run_grid(second, ["edges"], "0,1", [], None, "2/2")
    unload_plugins()
    run_grid(first, ["random", "edges"], "0,1", [], 2, "1/2")
    shell(second, "dvc", "exp", "push", "origin")
    shell(first, "dvc", "exp", "pull", "origin")

    runs = {each.name: each.run for each in read_experiments(first)}
    assert set(runs) == {"random-s0", "edges-s0", "edges-s1"}
    assert runs["random-s0"].cycles[0] == runs["edges-s0"].cycles[0]  # side by side, trained once
    assert runs["edges-s0"].fingerprint == runs["edges-s1"].fingerprint

    def cache():
        return set(first.glob(".dvc/cache/files/*/*/*"))

    whole = cache()
    prune(first, delete=False)
    assert "Nothing was deleted" in capsys.readouterr().out
    assert cache() == whole
    prune(first, delete=True)
    assert len(whole - cache()) == 6  # each run's model and predictions of c01
    assert not any(first.glob(".aldet/grid/*"))
    pruned = read_experiments(first)
    assert {each.name: each.run for each in pruned} == runs
    for each in pruned:
        assert "difficulty.json" in final_files(first, first / ".dvc/cache", each)

    capsys.readouterr()
    prune(first, delete=False)
    assert " 0.0 MB  models" in capsys.readouterr().out
    shell(first, "dvc", "exp", "apply", "edges-s0")
    assert "Running stage 'train@c01'" in shell(first, "dvc", "repro", "train@c01")
