"""The wheel, outside the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from aldet import __version__
from aldet.commands.cli.app import app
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


def test_help_groups_every_command_and_each_has_an_example():
    runner = CliRunner()
    assert runner.invoke(app, ["--version"]).output == f"aldet {__version__}\n"
    overview = runner.invoke(app, ["--help"]).output
    assert "Label your images:\n  select " in overview and "..." not in overview.split("\n", 1)[1]
    for command in app.registered_commands:
        name = command.callback.__name__
        assert f"\n  {name} " in overview
        assert f"aldet {name}" in runner.invoke(app, [name, "--help"]).output.split("Example")[1]


def test_help_imports_nothing_heavy():
    output = shell(ROOT, sys.executable, "-X", "importtime", "-m", "aldet", "--help")
    assert "select" in output
    assert " numpy\n" not in output
