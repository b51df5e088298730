"""Each stage must depend on the code that it imports, and on no other."""

import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from aldet.study.code import imported

ROOT = Path(__file__).parents[1]
STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]


def parts(name):
    stage = STAGES[name].get("do", STAGES[name])
    module = stage["cmd"].partition("-m ")[2].split()[0]
    return module, [dep.removeprefix("../") for dep in stage["deps"]]


@pytest.mark.parametrize("name", [name for name in STAGES if name != "code"])
def test_a_stage_depends_on_the_list_of_its_own_imports_alone(name):
    module, deps = parts(name)
    code = [dep for dep in deps if dep.startswith(("aldet-build/code", "aldet/", "stages"))]
    assert code == [f"aldet-build/code/{module.removeprefix('stages.')}.json"]
    assert parts("code")[1] == ["aldet", "stages"]


def test_the_lists_hold_all_that_python_really_imports():
    code = "import sys, aldet.study.run, aldet.training.loop, aldet.detectors.survey\n"
    code += "print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('aldet')))"
    files = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    listed = imported(ROOT, "aldet.study.run")
    assert set(files.replace(f"{ROOT}/", "").split()) <= listed


def test_every_way_of_importing_is_followed(tmp_path):
    sources = {
        "a/__init__.py": "",
        "a/start.py": "import a.b, numpy\nfrom . import c\ndef f():\n  from .d.e import name",
        "a/b.py": "from a import start",
        "a/c.py": "",
        "a/d/e.py": "from ..f import *",
        "a/f.py": "",
    }
    for name, source in (sources | {"a/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    assert imported(tmp_path, "a.start") == set(sources)


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("acquisition/utilities", {"check", "first_batch", "score", "conclude", "report"}),
        ("training/ranger", {"train"}),
        ("evaluation/voc_ap", {"evaluate", "conclude"}),
        ("labelling/batch", set()),
    ],
)
def test_a_module_concerns_only_its_stages(module, stages):
    names = {parts(name)[0].removeprefix("stages.") for name in STAGES}
    assert {n for n in names if f"aldet/{module}.py" in imported(ROOT, f"stages.{n}")} == stages


@pytest.mark.parametrize("name", ["first_batch", "score", "select", "train"])
def test_only_the_oracle_sees_the_pools_labels(name):
    assert not any(dep.startswith("aldet-build/labels") for dep in parts(name)[1])
