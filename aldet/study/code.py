"""Digests of the code that each stage runs, for DVC to watch, and of the code behind a run.

Lists kept by hand in dvc.yaml would go stale. Naming every module there would also double the
lock file, which DVC rewrites after each stage.
"""

from functools import cache
from pathlib import Path

from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.records.files import replacing, save
from aldet.runtime.digests import digest
from aldet.runtime.loaded import PLUGINS
from aldet.study.folder import Study
from aldet.study.reach import Code

STRATEGIES = "aldet.acquisition.strategies"
TABLE_MODULES = {"UTILITIES": STRATEGIES, "AGGREGATIONS": "aldet.acquisition.aggregations"}
FAMILIES = "aldet.detectors.families.FAMILIES"
# These only name strategies, or say which code runs. What they lead to is hashed by itself.
LOOKUPS = (f"{STRATEGIES}.CODES", f"{STRATEGIES}.RECOMMENDED", "aldet.study.pin.")
# No selection and no AP rests on these steps.
AROUND_A_RUN = tuple(f"aldet.study.{step}." for step in ("check", "conclude", "report"))


def code(study: Study) -> None:
    settings = study.settings
    strategy = strategy_digest(find_strategy(settings.utility, settings.aggregation))
    detector = detector_digest(settings.model.detector)
    with replacing(study.built("code")) as folder:
        for stage, digests in stage_digests(study.root, strategy, detector).items():
            save(folder / f"{stage}.json", {"modules": digests})
        whole = {"shared": shared_digest(), "strategy": strategy, "detector": detector}
        save(folder / "fingerprint.json", whole)


def stage_digests(root: Path, strategy: str, detector: str) -> dict[str, dict[str, str]]:
    """Each stage's digests by module, with the strategy's and the detector's if it uses them."""
    files = sorted((root / "stages").glob("[a-z]*.py"))
    library = Code({f"stages/{file.stem}": file.read_text("utf-8") for file in files})
    stages = {}
    for stage in (file.stem for file in files):
        reached = library.reach([f"stages/{stage}"], _follows)
        stages[stage] = library.by_module(reached)
        if f"{STRATEGIES}.Strategy" in reached:
            stages[stage]["strategy"] = strategy
        if FAMILIES in reached:
            stages[stage]["detector"] = detector
    return stages


@cache
def shared_digest() -> str:
    """From reading the data to evaluating, with every built-in detector and no strategy."""

    def follows(module: str, name: str) -> bool:
        return _follows(module, name) and not name.startswith(AROUND_A_RUN)

    return _joined(Code().reach(["aldet.study.run.run_study"], follows))


def strategy_digest(strategy: Strategy) -> str:
    utility = _entry_digest("UTILITIES", strategy.utility_name)
    return digest(utility, _entry_digest("AGGREGATIONS", strategy.aggregation))


def detector_digest(name: str) -> str:
    """Empty unless the detector comes from a plugin file."""
    return _entry_digest("DETECTORS", name)


def _entry_digest(table: str, name: str) -> str:
    for plugin in PLUGINS.values():
        if (table, name) in plugin.entries:
            own = Code({"plugins": plugin.source})
            return _joined(own.reach([f"plugins.{table}[{name}]"], _follows))
    if table not in TABLE_MODULES:
        return ""
    return _joined(Code().reach([f"{TABLE_MODULES[table]}.{table}[{name}]"], _follows))


def _follows(module: str, name: str) -> bool:
    """Every stage has a family check its settings, but few go on to use that family."""
    checks_settings = module == "aldet.study.settings" and name.startswith("aldet.detectors.")
    return not checks_settings and not name.startswith(LOOKUPS)


def _joined(reached: dict[str, str]) -> str:
    return digest(*(f"{name} {each}" for name, each in reached.items()))
