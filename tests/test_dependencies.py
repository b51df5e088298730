"""Each stage and each run must rest on the code that it uses, and on no other."""

import ast
import shutil
import sys

import pytest
from ruamel.yaml import YAML

from aldet.acquisition.strategies import UTILITIES, find_strategy
from aldet.plugins import load_plugins
from aldet.runtime.digests import LIBRARY, syntax_digest
from aldet.study import code
from aldet.study.reach import Code
from aldet.study.run import run_cycle
from tests.making import ROOT, follow_the_guides

STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
WITH_STRATEGY = {"check", "first_batch", "score", "select", "conclude", "report"}


def parts(name):
    stage = STAGES[name].get("do", STAGES[name])
    module = stage["cmd"].partition("-m stages.")[2].split()[0]
    return module, [dep.removeprefix("../") for dep in stage["deps"]]


@pytest.fixture(scope="module")
def lists():
    used = {parts(name)[0] for name in STAGES} - {"code"}
    return {
        stage: each for stage, each in code.stage_digests(ROOT, "", "").items() if stage in used
    }


@pytest.mark.parametrize("name", [name for name in STAGES if name != "code"])
def test_a_stage_depends_on_the_list_of_its_own_code_alone(name):
    module, deps = parts(name)
    listed = {dep for dep in deps if dep.startswith(("aldet-build/code", "aldet/", "stages"))}
    own = [module, "fingerprint"] if name == "report" else [module]
    assert listed == {f"aldet-build/code/{each}.json" for each in own}
    assert parts("code")[1] == ["aldet", "stages", "plugins.py"]


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("aldet.evaluation.voc_ap", {"evaluate"}),
        ("aldet.datasets.streets.sprites", {"generate"}),
        ("aldet.labelling.batch", set()),
    ],
)
def test_a_module_concerns_only_its_stages(lists, module, stages):
    assert {stage for stage, modules in lists.items() if module in modules} == stages


def test_no_strategy_concerns_a_model_and_no_detector_the_data(lists):
    assert "strategy" in lists["score"]
    assert {stage for stage in lists if "strategy" in lists[stage]} <= WITH_STRATEGY
    assert {"detector", "aldet.training.ranger"} <= lists["train"].keys()
    of_models = ("detector", "strategy", "aldet.detectors", "aldet.acquisition", "aldet.training")
    for stage in ("generate", "prepare"):
        assert not [name for name in lists[stage] if name.startswith(of_models)]


def test_the_lists_hold_every_function_that_a_cycle_really_calls(copy):
    called = set()

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(str(LIBRARY)):
            called.add((frame.f_globals["__name__"], frame.f_code.co_qualname.partition(".")[0]))

    sys.setprofile(note)
    try:
        run_cycle(copy, 1)
    finally:
        sys.setprofile(None)
    roots = ["aldet.study.run.run_cycle", f"{code.STRATEGIES}.UTILITIES[{copy.settings.utility}]"]
    functions = {f"{module}.{name}" for module, name in called if not name.startswith("<")}
    assert len(functions) > 50
    assert functions - Code().reach(roots).keys() == set()


def test_every_way_of_importing_is_followed(tmp_path):
    sources = {
        "a/__init__.py": "",
        "a/start.py": "import a.b, numpy\nfrom . import c\n"
        "def f(unused):\n  from .d.e import name\n  return a.b.x, c, name, unused\nunused = 1",
        "a/b.py": "x = 1\nunused = 2\ntype Alias = list[unused]\nprint(x)",
        "a/c.py": "y = 1",
        "a/d/__init__.py": "",
        "a/d/e.py": "from ..f import *",
        "a/f.py": "name = 1\nunused = 2",
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    reached = Code(library=tmp_path / "a").reach(["a.start.f"])
    assert {"a.b.x", "a.b.(on import)", "a.c.y", "a.f.name"} <= reached.keys()
    assert not [name for name in reached if "unused" in name]


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ('def f(x):\n    """Words."""\n    return (\n        x + 1  # why\n    ), "a"\r\n', True),
        ("def f(x): return x + 1.0, 'a'", False),
        ("def f(x): return x + True, 'a'", False),
        ("def f(x): return x + 1, 'b'", False),
    ],
)
def test_only_syntax_is_hashed(other, same):
    plain = syntax_digest(ast.parse("def f(x): return x + 1, 'a'"))
    assert (syntax_digest(ast.parse(other)) == plain) == same


def test_every_built_in_strategy_reaches_its_entry():
    library = Code()
    for name in UTILITIES:
        assert f"{code.STRATEGIES}.Utility" in library.reach(
            [f"{code.STRATEGIES}.UTILITIES[{name}]"]
        )


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("acquisition/strategies.py", "UTILITIES = {\n", 'UTILITIES = {"a": lambda: 1,\n', set()),
        ("acquisition/strategies.py", "CODES = {\n", 'CODES = {"b": ("a", "max"),\n', set()),
        ("acquisition/utilities.py", "def eiou(", "def a(): return 1\ndef eiou(", set()),
        ("acquisition/utilities.py", "def eiou(", "@abs\ndef eiou(", {"eiou"}),
        ("training/ranger.py", "\nclass ", "\n# Words.\nclass ", set()),
        ("training/ranger.py", "\nclass ", "\n@abs\nclass ", {"shared"}),
        ("report/arms.py", "#000000", "#111111", set()),
    ],
)
def test_an_edit_of_the_library_concerns_only_its_runs(
    tmp_path, monkeypatch, file, old, new, changed
):
    def digests():
        named = {name: code.strategy_digest(find_strategy(name)) for name in ("bald", "eiou")}
        return named | {"shared": code.shared_digest.__wrapped__()}

    ignored = shutil.ignore_patterns("__pycache__")
    library, before = shutil.copytree(LIBRARY, tmp_path / "aldet", ignore=ignored), digests()
    text = (library / file).read_text()
    assert old in text
    (library / file).write_text(text.replace(old, new))
    monkeypatch.setattr(code, "Code", lambda: Code(library=library))
    assert {name for name, each in digests().items() if each != before[name]} == changed


NEW = 'Utility("", Need.DETECTIONS, [ranked])'


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("UTILITIES = {\n", f'def ranked(e): return 1\nUTILITIES = {{"a": {NEW},\n', set()),
        ("DETECTORS =", f'ranked = len\nUTILITIES["a"] = {NEW}\nDETECTORS =', set()),
        ("DETECTORS =", f'for ranked in [len]: UTILITIES["a"] = {NEW}\nDETECTORS =', set()),
        ("# ridge regression", "# other words", set()),
        ("return 1 - ", "return 2 - ", {"margin"}),
        ("** 0.5", "** 0.6", {"detector"}),
        ("DETECTORS =", "np.seterr(all='ignore')\nDETECTORS =", {"margin", "detector"}),
    ],
)
def test_an_edit_of_a_plugin_file_concerns_only_its_runs(tmp_path, old, new, changed):
    def digests():
        load_plugins(file)
        named = {name: code.strategy_digest(find_strategy(name)) for name in ("bald", "margin")}
        return named | {"detector": code.detector_digest("sliding_window")}

    file = follow_the_guides(tmp_path)
    before = digests()
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    assert {name for name, each in digests().items() if each != before[name]} == changed


@pytest.mark.parametrize(
    "table",
    [
        "UTILITIES = {name: entry(K) for name in 'ab'}",
        "UTILITIES = dict(a=entry(K))",
        "UTILITIES = {}\nUTILITIES.update({'a': entry(K)})",
        "UTILITIES = {'b': entry(K)}\nUTILITIES |= {'a': UTILITIES['b']}",
        "UTILITIES = {}\ndef add(f): UTILITIES[f.__name__] = entry(f())\n@add\ndef a(): return K",
        "UTILITIES = {}\ndef add(): UTILITIES['a'] = entry(K)\nadd()",
        "S = {}\nS['k'] = K\nUTILITIES = {'a': entry(S['k'])}",
    ],
)
def test_an_entry_is_followed_however_its_table_is_built(tmp_path, table):
    digests, file = set(), tmp_path / "plugins.py"
    for value in (1, 2):
        start = "from aldet.plugins import *\ndef entry(k): return Utility('', Need.NOTHING, [], k)"
        file.write_text(f"{start}\nK = {value}\n{table}")
        load_plugins(file)
        digests.add(code.strategy_digest(find_strategy("a")))
    assert len(digests) == 2


@pytest.mark.parametrize("name", ["first_batch", "score", "select", "train"])
def test_only_the_oracle_sees_the_pools_labels(name):
    assert not any(dep.startswith("aldet-build/labels") for dep in parts(name)[1])
