import json
import subprocess
import sys
import time

import pytest

from aldet.commands.experiments import read_experiments
from aldet.commands.jobs import plan
from aldet.datasets.streets.write import write_streets
from aldet.records.errors import AldetError
from aldet.study.preset import preset_settings
from tests.making import environment, quick_study, shell


def test_the_papers_grid_has_16_strategies_and_one_ceiling():
    jobs = plan(preset_settings("bdd100k"), ["paper", "bald"], [0, 1], {})
    assert len({job.name for job in jobs}) == len(jobs) == 16 * 2 + 1


def test_a_sweep_multiplies_the_runs_and_is_checked():
    jobs = plan(preset_settings("demo"), ["cbx"], [0], {"train.lr": [0.1, 0.2]})
    assert [job.name for job in jobs] == ["bald-max-train.lr-0.1-s0", "bald-max-train.lr-0.2-s0"]
    assert [job.settings["train"]["lr"] for job in jobs] == [0.1, 0.2]
    with pytest.raises(AldetError, match=r"train\.lr is -1"):
        plan(preset_settings("demo"), ["cbx"], [0], {"train.lr": [-1]})


def add(folder, name, value):
    entry = f'Utility("", Need.DETECTIONS, [lambda evidence: {value}], sampled=False)'
    with (folder / "plugins.py").open("a") as file:
        file.write(f'UTILITIES["{name}"] = {entry}\n')


def state(folder):
    return (folder / "params.yaml").read_bytes(), shell(folder, "git", "status", "-sb")


def kill_while_training(folder, *arguments):
    command, log = (
        [sys.executable, "-m", "aldet", *arguments],
        folder / ".dvc/tmp/grid/margin-s0.log",
    )
    with subprocess.Popen(command, cwd=folder, env=environment()) as process:
        while not (log.is_file() and "stages.train c01" in log.read_text()):
            assert process.poll() is None
            time.sleep(0.1)
        process.kill()


def test_a_grid_with_the_guides_utility_survives_a_kill_and_a_failure(tmp_path):
    write_streets(tmp_path / "frames", train=24, val=4, seed=0)
    folder = quick_study(
        tmp_path / "study", data={"path": "../frames"}, generate={"train": 0, "val": 0}
    )
    add(folder, "broken", "1 / 0")
    before, grid = state(folder), ["grid", "margin", "broken", "random", "ceiling", "--seeds", "0"]

    kill_while_training(folder, *grid)
    output = shell(folder, "aldet", *grid, fails=True)
    assert "1 of 4 runs failed:\n  broken-s0" in output
    assert "dvc plots diff margin-s0 random-s0 ceiling-s0" in output
    assert state(folder) == before
    margin, random, ceiling = (each.run for each in read_experiments(folder))
    assert margin.cycles[0] == random.cycles[0]  # down to its seconds: it was trained once
    assert ceiling.cycles[0].images == 18
    assert "margin" in shell(folder, "dvc", "plots", "diff", "margin-s0", "random-s0", "--json")

    add(folder, "later", "evidence.samples[0].scores")
    assert "2 finished earlier, 0 to do" in shell(
        folder, "aldet", "grid", "margin", "rdm", "--seeds=0"
    )
    assert "margin: No verdict is possible" in shell(folder, "aldet", "compare", "--current")
    stored = json.loads((folder / "metrics/comparison.json").read_text())
    assert [each["label"] for each in stored["strategies"]] == ["random", "margin"]
    assert list(stored["ceilings"]) == ["all labels"]
    assert (folder / "plots/comparison/pictures-margin.png").is_file()

    shell(folder, "aldet", "grid", "later", "--seeds=0", "--sweep", "acquire.batch=5")
    assert read_experiments(folder)[-1].run.cycles[0] == random.cycles[0]  # nor trained again
    assert "acquire.batch is 4 in" in shell(folder, "aldet", "compare", fails=True)


def test_one_ceiling_serves_every_budget():
    assert [
        j.name for j in plan(preset_settings("demo"), ["ceiling"], [0], {"cycles": [2, 4]})
    ] == ["ceiling-s0"]
