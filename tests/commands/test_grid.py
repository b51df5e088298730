import json
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from aldet.commands.compare import Question, compare_experiments
from aldet.commands.current import is_current, portable
from aldet.commands.experiments import read_experiments
from aldet.commands.grid import run_grid
from aldet.commands.init import lay_out
from aldet.commands.jobs import plan
from aldet.commands.runner import Runner
from aldet.commands.work_clone import work_clone
from aldet.datasets.streets.write import write_streets
from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.records.results import Run
from aldet.study.folder import Study
from aldet.study.preset import preset_settings
from tests.making import environment, quick_study, shell, tiny_settings
from tests.writers import put


def test_the_papers_grid_has_16_strategies_and_one_ceiling():
    jobs = plan(preset_settings("bdd100k"), ["paper", "bald"], [0, 1], {})
    assert len({job.name for job in jobs}) == len(jobs) == 16 * 2 + 1


def test_a_sweep_multiplies_the_runs_and_is_checked():
    jobs = plan(preset_settings("demo"), ["cbx"], [0], {"train.lr": [0.1, 0.2]})
    assert [job.name for job in jobs] == ["bald-max-train.lr-0.1-s0", "bald-max-train.lr-0.2-s0"]
    assert [job.settings["train"]["lr"] for job in jobs] == [0.1, 0.2]
    with pytest.raises(AldetError, match=r"train\.lr is -1"):
        plan(preset_settings("demo"), ["cbx"], [0], {"train.lr": [-1]})


def test_one_ceiling_serves_every_budget():
    assert [
        j.name for j in plan(preset_settings("demo"), ["ceiling"], [0], {"cycles": [2, 4]})
    ] == ["ceiling-s0"]


def test_a_swept_path_stays_out_of_the_name():
    (job,) = plan(preset_settings("demo"), ["bald"], [0], {"model.weights": ["/home/me/a.pt"]})
    assert job.name == "bald-model.weights-a.pt-s0"


def test_a_record_without_paths_is_still_current(finished):
    run = load(finished.root / "metrics/run.json", Run)
    settings = run.settings | {"model": run.settings["model"] | {"backbone": "/home/me/dino"}}
    record = portable(replace(run, settings=settings))
    assert record.settings["model"]["backbone"] == "dino"
    assert is_current(record, settings, run.fingerprint, [])
    assert not is_current(record, run.settings, run.fingerprint, [])


def test_a_run_repeats_no_step_and_gives_the_bits_of_the_pipeline(tmp_path, finished):
    steps = []

    def note(step):
        steps.append(step)
        if step == "evaluate c01" and steps.count(step) == 1:
            raise KeyboardInterrupt

    lay_out(tmp_path / "study")
    runner = Runner(tmp_path / "study", tmp_path / "kept", note)
    with pytest.raises(KeyboardInterrupt):
        runner.run(tiny_settings(utility="random").model_dump(), "")
    runner.run(tiny_settings(utility="random").model_dump(), "")
    for step in ("prepare", "pretrained", "train c00", "score c01", "train c01"):
        assert steps.count(step) == 1

    study = replace(finished, root=runner.run(finished.settings.model_dump(), ""))
    assert steps.count("prepare") == steps.count("train c00") == steps.count("evaluate c00") == 1
    assert study.selection(1) == finished.selection(1)
    for file in (Study.model_file, Study.predictions_file):
        assert file(study, 1).read_bytes() == file(finished, 1).read_bytes()

    runner.run(tiny_settings(cycles=0, train={"lr": 0.001}).model_dump(), "")
    assert steps.count("train c00") == 2


@pytest.fixture
def folder(tmp_path):
    write_streets(tmp_path / "frames", train=24, val=4, seed=0)
    changes = {"data": {"path": "../frames"}, "generate": {"train": 0, "val": 0}}
    return quick_study(tmp_path / "study", **changes)


def add(folder, name, value):
    entry = f'Utility("", Need.DETECTIONS, [lambda evidence: {value}], sampled=False)'
    with (folder / "plugins.py").open("a") as file:
        file.write(f'UTILITIES["{name}"] = {entry}\n')


def state(folder):
    return (folder / "params.yaml").read_bytes(), shell(folder, "git", "status", "-sb")


def kill_after_the_first_model(folder):
    """The utility `stuck` then waits, and its worker must end with the grid."""
    command = [sys.executable, "-m", "aldet", "grid", "stuck", "--seeds=0"]
    log = folder / ".dvc/tmp/grid/stuck-s0.log"
    with subprocess.Popen(command, cwd=folder, env=environment()) as process:
        while not (log.is_file() and "scoring" in log.read_text()):
            assert process.poll() is None
            time.sleep(0.1)
        children = psutil.Process(process.pid).children()
        process.kill()
    (worker,) = children
    psutil.wait_procs([worker], timeout=3)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


def test_a_grid_with_the_guides_utility_survives_a_kill_and_a_failure(folder, tmp_path, capsys):
    add(folder, "stuck", "print('scoring') or __import__('time').sleep(600)")
    add(folder, "broken", "1 / 0")
    before, records = state(folder), tmp_path / "records"

    kill_after_the_first_model(folder)
    grid = ["grid", "margin", "random", "ceiling", "broken", "--seeds=0", "--records=../records"]
    output = shell(folder, "aldet", *grid, fails=True)
    assert "broken-s0 failed: ZeroDivisionError" in output
    assert "1 of 4 runs failed:\n  broken-s0" in output
    assert "dvc plots diff margin-s0 random-s0 ceiling-s0" in output
    assert state(folder) == before
    assert "train c00" not in (folder / ".dvc/tmp/grid/margin-s0.log").read_text()
    margin, random, ceiling = (each.run for each in read_experiments(folder))
    assert margin.cycles[0] == random.cycles[0]  # down to its seconds: it was trained once
    assert ceiling.cycles[0].images == 18
    assert load(records / "margin-s0.json", Run).cycles == margin.cycles
    assert str(tmp_path) not in (records / "margin-s0.json").read_text()
    assert "margin" in shell(folder, "dvc", "plots", "diff", "margin-s0", "random-s0", "--json")

    # One run has only its record, and one only its experiment, while another has its file's name.
    add(folder, "later", "evidence.samples[0].scores")
    shell(folder, "dvc", "exp", "remove", "ceiling-s0")
    (records / "ceiling-s0.json").replace(records / "margin-s0.json")
    run_grid(folder, ["margin", "rdm", "ceiling"], "0", [], None, "1/1", records)
    assert "3 finished earlier, 0 to do" in capsys.readouterr().out
    assert load(records / "margin-s0.json", Run) == portable(ceiling)
    assert load(records / "margin-s0-2.json", Run) == portable(margin)

    compare_experiments(folder, Question([], []), current=True, out=folder)
    stored = json.loads((folder / "metrics/comparison.json").read_text())
    assert [each["label"] for each in stored["strategies"]] == ["random", "margin"]
    assert (folder / "plots/comparison/pictures-margin.png").is_file()

    # No cache holds the outputs of `check`, or the figures.
    shell(folder, "dvc", "exp", "apply", "margin-s0")
    put(folder / "aldet-build/checked/settings.json", '{\n "format": 3\n}\n')
    status = json.loads(shell(folder, "dvc", "status", "--json"))
    assert status == {"report": [{"changed outs": {"plots/figures": "deleted"}}]}


def test_a_run_is_not_saved_once_its_data_has_changed(folder, tmp_path):
    settings = Study.open(folder).settings.model_dump()
    with work_clone(folder, "grid") as clone:
        finished = clone.run(clone.worker(0, {}), "a", settings, print)
        put(tmp_path / "frames/labels/det_20/det_val.json", "[]")
        with pytest.raises(AldetError, match="frames changed during the grid"):
            clone.save("a", settings, finished)
    assert read_experiments(folder) == []


@pytest.mark.parametrize(
    ("file", "added"), [("stages/train.py", "print(1)"), ("dvc.yaml", "stages: {a: {cmd: b}}")]
)
def test_an_edited_pipeline_is_refused(tmp_path, file, added):
    lay_out(tmp_path)
    put(tmp_path / file, (tmp_path / file).read_text() + added)
    with pytest.raises(AldetError, match=f"has changed them:\n  {file}"):
        run_grid(tmp_path, ["random"], "0", [], None, "1/1")
