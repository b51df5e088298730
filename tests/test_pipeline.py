"""The real pipeline, through DVC, at a tiny size."""

import json
import re
import shutil

import pytest

from aldet.commands.preset import write_preset
from aldet.datasets.streets.write import write_streets
from aldet.plugins import load_plugins
from aldet.study.folder import Study
from aldet.study.run import run_study
from tests.making import ROOT, checkout, commit, picture, quick_study, shell
from tests.writers import put


def ran(output):
    return set(re.findall(r"Running stage '([^']+)'", output))


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    folder = checkout(tmp_path_factory.mktemp("a study"))
    assert "AP50" in shell(folder, "dvc", "repro")
    commit(folder)
    return folder


@pytest.fixture
def folder(reproduced, tmp_path):
    return shutil.copytree(reproduced, tmp_path / "study")


def test_dvc_gives_the_results_of_one_process_and_then_has_nothing_to_do(reproduced, finished):
    study = Study.open(reproduced)
    assert study.selection(1) == finished.selection(1)
    assert study.model_file(1).read_bytes() == finished.model_file(1).read_bytes()
    assert ran(shell(reproduced, "dvc", "repro")) == set()
    assert shell(reproduced, "git", "status", "--porcelain") == ""


def test_an_experiment_reuses_the_first_model_and_is_plotted_by_name(folder):
    stages = ran(shell(folder, "dvc", "exp", "run", "-S", "utility=eiou"))
    assert "score@c01" in stages
    assert not stages & {"generate", "prepare", "train_first@c00", "evaluate_first@c00"}
    plots = json.loads(shell(folder, "dvc", "plots", "diff", "--json"))["data"]
    assert len(plots) == 5
    for (plot,) in plots.values():
        assert {row["strategy"] for row in plot["content"]["data"]["values"]} == {"bald", "eiou"}
    assert len(shell(folder, "dvc", "metrics", "diff").splitlines()) < 10


def test_a_strategy_sets_its_own_head_in_one_step(folder):
    changes = ["-S", "model.detector=ssd", "-S", "utility=gmm"]
    shell(folder, "dvc", "exp", "run", *changes, "first_batch")
    assert "gmm" in (folder / "aldet-build/design.json").read_text()
    for built in ("aldet-build", "metrics", "plots/figures"):
        shutil.rmtree(folder / built)
    run_study(Study.open(folder))  # without five more stages that each import torch
    assert json.loads((folder / "metrics/run.json").read_text())["design"] == {"head": "gmm"}
    assert "cls_epistemic" in (folder / "plots/figures/pictures-gmm.csv").read_text()


def test_a_wrong_setting_stops_the_first_stage(folder):
    output = shell(folder, "dvc", "exp", "run", "-S", "utility=eoiu", fails=True)
    assert ran(output) == {"code"}
    assert "Did you mean 'eiou'" in output
    assert "Traceback" not in output


def test_weights_and_plugins_are_tracked_also_in_a_temporary_copy(tmp_path):
    folder = quick_study(tmp_path)
    edit(folder / "params.yaml", "weights: none", "weights: mine.txt")
    method = "def pretrained(self, folder):\n        print((folder / 'mine.txt').read_text())\n"
    method += "        return Checkpoint()\n\n    def fit("
    edit(folder / "plugins.py", "def fit(", method)
    for number, command in enumerate((["repro"], ["repro"], ["exp", "run", "--temp"])):
        put(folder / "weights/mine.txt", f"weights number {number}")
        assert f"weights number {number}" in shell(folder, "dvc", *command, "pretrained")


def test_a_data_set_in_the_studys_data_folder_is_only_read(tmp_path):
    (folder := tmp_path / "study").mkdir()
    data = quick_study(folder) / "data"
    for number in range(12):
        picture(data / f"images/train/{number}.png", seed=number)
        put(tmp_path / f"elsewhere/train/{number}.txt", "0 .5 .5 .5 .5")
    (data / "labels").symlink_to(tmp_path / "elsewhere")
    put(data / "data.yaml", "train: images/train\nnames: [cell]")
    for name in ("models", "predictions", "generated", "final", "code", "../plots/figures"):
        put(data / name / "mine.bin", "mine")
    put(data / "manifest.json", "{}")

    def state():
        files = [*data.rglob("*"), *tmp_path.glob("elsewhere/**/*"), *folder.glob("plots/*/mine*")]
        return {f: (f.lstat().st_mode, f.lstat().st_mtime_ns) for f in files}

    before = state()
    load_plugins(folder / "plugins.py")
    write_preset(folder, "custom", [data / "data.yaml"], cycles=0, detector="sliding_window")
    shutil.copy(ROOT / "dvc.lock", folder)  # of another study
    assert "AP50" in shell(folder, "dvc", "exp", "run", "-S", "utility=margin")
    assert "up to date" in shell(folder, "dvc", "status")
    assert state() == before
    assert "aldet-build" not in shell(folder, "git", "ls-files")

    put(data / "labels/train/0.txt", "0 .5 .5 .4 .4")
    assert ran(shell(folder, "dvc", "repro", "prepare")) == {"linked@link1", "prepare"}


def test_a_changed_image_label_or_module_reruns_only_what_rests_on_it(tmp_path):
    write_streets(data := tmp_path / "frames", train=24, val=4, seed=0)
    changes = {"data": {"path": str(data)}, "generate": {"train": 0, "val": 0}}
    folder = quick_study(tmp_path / "study", utility="random", **changes)
    # As in the project's own checkout, the library lies in the study.
    shutil.copytree(ROOT / "aldet", folder / "aldet", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "dvc.yaml", folder)
    (folder / "aldet-version").unlink()
    study, evaluations = Study.open(folder), {"evaluate_first@c00", "evaluate@c01"}

    def rerun():
        return ran(shell(folder, "dvc", "repro", "evaluate", "evaluate_first"))

    rerun()
    picture(data / study.manifest.test[0].file, size=(512, 288))
    assert rerun() == {"prepare", "first_batch", *evaluations}

    file, bought = data / "labels/det_20/det_train.json", study.selection(1).batch
    frames = json.loads(file.read_text())
    next(f for f in frames if f["name"][:-4] in bought and f["labels"])["labels"].pop()
    file.write_text(json.dumps(frames))
    assert rerun() == {"prepare", "annotate_first", "annotate@c01", "train@c01", "evaluate@c01"}

    module = folder / "aldet/evaluation/voc_ap.py"
    module.write_text(module.read_text() + "# edited\n")
    put(folder / "plugins.py", (folder / "plugins.py").read_text() + "\nAGGREGATIONS = {'a': min}")
    assert rerun() == {"code"}
    module.write_text(module.read_text() + "assert True\n")
    assert rerun() == {"code", *evaluations}


def test_lock_files_that_were_cut_off_cost_no_stage(folder):
    whole = (folder / "dvc.lock").read_text()
    assert shell(folder, "aldet", "repair") == ""
    (folder / "dvc.lock").write_text(whole[: whole.rindex("- path:") + 4])
    (folder / ".dvc/tmp/rwlock").write_text("")
    assert shell(folder, "aldet", "repair").count("Moved") == 2
    assert ran(shell(folder, "dvc", "repro", "evaluate")) == {"check"}
