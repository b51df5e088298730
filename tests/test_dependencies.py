"""dvc.yaml must list the code that each stage imports, or an edit would leave stale results."""

import ast
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]


def imported(module, seen=None):
    """The project's files that a module reaches, through imports inside functions too."""
    seen = set() if seen is None else seen
    file = module.replace(".", "/") + ".py"
    if file in seen or not (ROOT / file).is_file():
        return seen
    seen.add(file)
    for node in ast.walk(ast.parse((ROOT / file).read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for name in [node.module, *(f"{node.module}.{each.name}" for each in node.names)]:
                imported(name, seen)
    return seen


def dependencies(name):
    stage = STAGES[name].get("do", STAGES[name])
    module = stage["cmd"].partition("-m ")[2].split()[0]
    folder = stage.get("wdir", ".")
    return module, [Path(os.path.normpath(Path(folder, dep))) for dep in stage["deps"]]


@pytest.mark.parametrize("name", STAGES)
def test_every_import_is_a_dependency(name):
    module, deps = dependencies(name)
    files = imported(module)
    assert len(files) > 3
    assert [f for f in files if not any(Path(f).is_relative_to(dep) for dep in deps)] == []


@pytest.mark.parametrize("name", ["prepare", "train", "evaluate"])
def test_a_new_utility_leaves_the_splits_and_models_alone(name):
    _, deps = dependencies(name)
    assert not any(Path("aldet/acquisition/utilities.py").is_relative_to(dep) for dep in deps)


@pytest.mark.parametrize("name", ["first_batch", "score", "select"])
def test_choosing_sees_no_labels(name):
    module, deps = dependencies(name)
    assert not any(dep.is_relative_to("data/labels") for dep in deps)
    assert "aldet/records/labels.py" not in imported(module)
