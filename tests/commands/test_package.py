"""The wheel, outside the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys

from aldet.study.preset import preset_text
from tests.making import ROOT, TINY, environment, shell


def test_a_wheel_lays_out_a_study_that_runs_on_its_own_library(tmp_path):
    pip = [sys.executable, "-m", "pip"]
    shell(tmp_path, *pip, "install", "--no-deps", "--no-build-isolation", "--target=site", ROOT)
    installed = environment() | {"PYTHONPATH": os.fspath(tmp_path / "site")}

    def aldet(folder, *arguments):
        command = [sys.executable, tmp_path / "site/bin/aldet", *arguments]
        return subprocess.check_output(command, cwd=folder, env=installed, text=True)

    aldet(tmp_path, "init", "my study")
    study = tmp_path / "my study"
    assert shell(study, "git", "status", "--porcelain") == ""
    (study / "params.yaml").write_text(preset_text("demo", TINY, {"cycles": 0}))
    assert "AP50" in shell(study, "dvc", "repro")
    table = study / "aldet/acquisition/strategies.py"
    table.write_text(table.read_text().replace("the baseline", "my own"))
    assert "my own" in aldet(study, "strategies")
    assert "my own" not in aldet(tmp_path, "strategies")


def test_help_imports_nothing_heavy():
    output = shell(ROOT, sys.executable, "-X", "importtime", "-m", "aldet", "--help")
    assert "select" in output
    assert " numpy\n" not in output
