"""No command deletes or changes a file that it did not write."""

import shutil

import pytest
import yaml

from aldet.commands.checkpoints import BULKY
from aldet.commands.cli.study import cache
from aldet.commands.prune import prune
from aldet.commands.repair import repair
from aldet.records.errors import AldetError
from aldet.records.files import RECORD_MARK, save, set_aside, updating
from aldet.study.preset import preset_text
from tests.making import ROOT, checkout, shell
from tests.writers import put


def test_a_report_replaces_only_its_own_files(tmp_path):
    put(tmp_path / "plots/notes.md", "mine")
    for names in (["a.png", "b.png"], ["b.png", "c.png"]):
        with updating(tmp_path / "plots") as scratch:
            for name in names:
                put(scratch / name, names[0])
    found = {file.name: file.read_text() for file in tmp_path.glob("plots/[!.]*")}
    assert found == {"notes.md": "mine", "b.png": "b.png", "c.png": "b.png"}


def test_repair_leaves_a_merge_conflict_and_keeps_a_damaged_lock(tmp_path):
    put(tmp_path / "params.yaml", preset_text("demo"))
    lock = put(tmp_path / "dvc.lock", "<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> other\n")
    with pytest.raises(AldetError, match="merge conflict"):
        repair(tmp_path)
    assert lock.is_file()
    put(lock, "cut: [")
    repair(tmp_path)
    assert [(f.name, f.read_text()) for f in tmp_path.glob("dvc*")] == [("dvc.lock.bak", "cut: [")]


def test_prune_takes_only_what_aldet_wrote(tmp_path, monkeypatch):
    checkout(tmp_path)
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path / "disk"))
    ours = [f"disk/{'b' * 16}.aldet-features", ".aldet/features/a/b"]
    ours += ["aldet-build/models/.partial-12-c01"]
    theirs = ["disk/photo.jpg", f"disk/{'c' * 16}", "data/.partial-12-zip", "plots/.partial-a"]
    for name in ours + theirs:
        put(tmp_path / name, "")
    prune(tmp_path, delete=True)
    assert [name for name in ours + theirs if (tmp_path / name).exists()] == theirs


def test_cache_shows_and_clears_only_features(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path))
    for name in (f"{'a' * 16}.aldet-features", "photo.jpg"):
        put(tmp_path / name, "x")
    cache()
    assert f"{tmp_path}: 1 files" in capsys.readouterr().out
    cache(clear=True)
    assert [file.name for file in tmp_path.iterdir()] == ["photo.jpg"]


def test_prune_finds_the_models_of_older_experiments():
    lock = "    - path: data/models/c02\n      hash: md5\n      md5: 12ab.dir\n"
    assert BULKY.findall(lock) == [("02", "12ab.dir")]


@pytest.mark.parametrize(("outer", "made"), [(None, True), ("", False), ("*", True)])
def test_make_starts_a_repository_only_where_none_serves(tmp_path, outer, made):
    study = put(tmp_path / "study/dvc.yaml", "").parent
    shutil.copy(ROOT / "Makefile", study)
    if outer is not None:
        shell(tmp_path, "git", "init", "--quiet")
        put(tmp_path / ".gitignore", outer)
    shell(study, "make", "repository")
    assert (study / ".git").is_dir() == made


def test_what_has_the_name_of_a_result_is_kept(tmp_path):
    put(tmp_path / "plots/a.png", "mine")
    put(tmp_path / "plots/b.png/photo.jpg", "mine")
    put(tmp_path / "run.json", {"format": "mine"})
    for _ in range(2):
        with updating(tmp_path / "plots") as scratch:
            put(scratch / "a.png", "new")
            put(scratch / "b.png", "new")
        set_aside(tmp_path / "run.json", RECORD_MARK)
        save(tmp_path / "run.json", {})
    kept = sorted(path.name for path in tmp_path.rglob("*.bak*"))
    assert kept == ["a.png.bak", "b.png.bak", "run.json.bak"]
    assert (tmp_path / "plots/b.png.bak/photo.jpg").read_text() == "mine"


def test_dvc_deletes_nothing_that_git_tracks():
    report = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]["report"]
    outputs = report["metrics"] + report["outs"]
    assert all(options["persist"] for output in outputs for options in output.values())
