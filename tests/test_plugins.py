"""A user's own file of strategies and detectors, and the two guides that show one."""

import json
import shlex
from dataclasses import replace

import pytest

from aldet.acquisition.strategies import RECOMMENDED, UTILITIES
from aldet.commands.cli.app import app
from aldet.commands.init import lay_out
from aldet.datasets.streets.write import write_streets
from aldet.plugins import AldetError, load_plugins, unload_plugins
from aldet.runtime.scratch import Scratch
from aldet.study import report
from aldet.study.folder import Study
from aldet.study.run import run_cycle, run_study
from tests.making import follow_the_guides, quick_study, snippets
from tests.writers import put

START = "from aldet.plugins import *\nmine = Utility('', Need.NOTHING, [])\n"


def aldet(line):
    app(shlex.split(line)[1:], standalone_mode=False)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(report, "draw_all", lambda *_, **__: [])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(:", r"mine\.py, line 3: SyntaxError"),
        ("\n1 / 0", r"mine\.py, line 4: ZeroDivisionError"),
        ("import beside", "No module named 'beside'. Install it"),
        ("UTILITY = {}", "defines none of the tables"),
        ("UTILITIES = [mine]", "must be a dictionary"),
        ("UTILITIES = {'a': mine, 'bald': mine}", "'bald'] has a name that aldet already uses"),
        ("UTILITIES = {'cbm': mine}", "already uses"),
        ("UTILITIES = {'ceiling': mine}", "already uses"),
        ("UTILITIES = {'a-b': mine}", "letters, digits and _"),
        ("UTILITIES = {'a': len}", "must be a Utility"),
        ("UTILITIES = {'a': mine}\nAGGREGATIONS = {'max': max}", "already uses"),
        ("DETECTORS = {'a': Detector(None)}", "must be a subclass of Detector"),
    ],
)
def test_a_faulty_file_is_explained_and_adds_nothing(tmp_path, code, message):
    put(tmp_path / "beside.py", "")
    with pytest.raises(AldetError, match=message):
        load_plugins(put(tmp_path / "mine.py", START + code))
    assert "a" not in UTILITIES


def test_a_file_is_loaded_as_saved_on_windows_and_again_after_an_edit(tmp_path):
    file = tmp_path / "my plugins.py"
    with pytest.raises(AldetError, match="cannot be read"):
        load_plugins(file)
    for name in "ab":
        file.write_text(f"{START}UTILITIES = {{'{name}': mine}}", "utf-8-sig", newline="\r\n")
        load_plugins(file)
        assert UTILITIES.keys() & {"a", "b"} == {name}
    with pytest.raises(AldetError, match=r"my plugins\.py already uses"):
        load_plugins(put(tmp_path / "other.py", f"{START}\nUTILITIES = {{'b': mine}}"))
    unload_plugins()
    assert "b" not in UTILITIES


def test_unfinished_work_of_an_edited_plugin_is_not_resumed(tmp_path):
    places = set()
    for edit in ("x = 1", "x = 1  # words", "x = 2"):
        load_plugins(put(tmp_path / "mine.py", f"UTILITIES = {{}}\n{edit}"))
        with Scratch(tmp_path).place("the same inputs") as place:
            places.add(place)
    assert len(places) == 2


def test_the_guides_detector_learns_in_a_study_with_the_guides_utility(tmp_path, monkeypatch):
    lay_out(tmp_path)
    follow_the_guides(tmp_path)
    monkeypatch.chdir(tmp_path)
    aldet(snippets("new-detector.md", "sh")[0].splitlines()[0])
    settings = Study.open().settings
    smaller = {
        "utility": "margin",
        "cycles": {"c01": "c00"},
        "acquire": settings.acquire.model_copy(update={"first": 2, "batch": 36}),
        "generate": settings.generate.model_copy(update={"train": 80, "val": 2}),
        "split": settings.split.model_copy(update={"test": 30}),
    }
    run = run_study(Study(tmp_path, settings.model_copy(update=smaller)))
    first, last = (cycle.evaluation.overall.ap50 for cycle in run.cycles)
    assert last > max(2 * first, 0.02)
    assert run.cycles[1].tied_share == 0


@pytest.fixture
def select(tmp_path, monkeypatch):
    """The guide's command, in a folder that has what it names."""
    monkeypatch.chdir(tmp_path)
    follow_the_guides(tmp_path)
    write_streets(tmp_path / "LABELS", train=10, val=0, seed=0)
    write_streets(tmp_path / "POOL", train=8, val=0, seed=1)
    return snippets("new-detector.md", "sh")[1]


@pytest.mark.parametrize("strategy", [None, "margin", "unusual"])
def test_the_guides_detector_selects(tmp_path, select, strategy):
    aldet(f"{select} --strategy {strategy}" if strategy else select)
    batch = json.loads((tmp_path / "batch/batch.json").read_text())
    assert len(batch["picks"]) == 5
    assert (strategy or RECOMMENDED) in batch["method"]


def test_a_lambda_for_a_second_look_is_refused(tmp_path, select):
    selector = "lambda values: values.round.look([0], lambda evidence: 0, Need.DETECTIONS)"
    with (tmp_path / "plugins.py").open("a") as file:
        file.write("UTILITIES['a'] = Utility('', Need.DETECTIONS, [margin], sampled=False, ")
        file.write(f"selector={selector})")
    with pytest.raises(AldetError, match="at the top level of its file"):
        aldet(f"{select} --strategy a")


def test_a_plugin_with_lambdas_scores_alike_in_two_processes(tmp_path):
    quick_study(tmp_path, utility="mine", aggregation="least")
    with (tmp_path / "plugins.py").open("a") as file:
        file.write("AGGREGATIONS = {'least': lambda values: values.min()}\n")
        file.write("measure = lambda evidence: evidence.samples[0].scores\n")
        file.write("UTILITIES['mine'] = Utility('', Need.DETECTIONS, [measure], sampled=False)\n")
    study = Study.open(tmp_path)
    run_study(study)
    alone = study.selection(1)
    train = study.settings.train.model_copy(update={"processes": 2})
    run_cycle(replace(study, settings=study.settings.model_copy(update={"train": train})), 1)
    assert study.selection(1) == alone
