"""The wheel, outside the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys
from pathlib import Path

from aldet import __version__
from tests.making import ROOT, environment, follow_the_guides, shell


def test_a_wheel_lays_out_a_study_that_runs_on_it(tmp_path):
    pip = [sys.executable, "-m", "pip"]
    shell(tmp_path, *pip, "install", "--no-deps", "--no-build-isolation", "--target=site", ROOT)
    installed = environment() | {"PYTHONPATH": os.fspath(tmp_path / "site")}

    def aldet(folder, *arguments):
        command = [sys.executable, tmp_path / "site/bin/aldet", *arguments]
        return subprocess.check_output(command, cwd=folder, env=installed, text=True)

    aldet(tmp_path, "init", "my study")
    study = tmp_path / "my study"
    assert shell(study, "git", "status", "--porcelain") == ""
    assert (tmp_path / f"site/aldet-{__version__}.dist-info").is_dir()
    assert not (study / "aldet").exists()
    for folder in (study, tmp_path):
        follow_the_guides(folder)
        (folder / "numpy.py").write_text("raise SystemExit('imported from the current folder')")
    assert "close calls" in aldet(study, "strategies")
    assert "close calls" not in aldet(tmp_path, "strategies")
    dvc = [Path(sys.executable).with_name("dvc"), "repro", "check"]
    subprocess.run(dvc, cwd=study, env=installed, check=True)
    assert (study / "aldet-build/checked/settings.json").is_file()


def test_help_imports_nothing_heavy():
    output = shell(ROOT, sys.executable, "-X", "importtime", "-m", "aldet", "--help")
    assert "select" in output
    assert " numpy\n" not in output
