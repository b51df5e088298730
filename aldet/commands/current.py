"""Whether an earlier run is what the same strategy and seed would give today."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from aldet.acquisition.strategies import find_strategy
from aldet.records.errors import AldetError
from aldet.records.results import Fingerprint, Run
from aldet.report.fairness import matches
from aldet.study.code import detector_digest, strategy_digest


def is_current(run: Run, settings: dict[str, Any], now: Fingerprint, sweep: list[str]) -> bool:
    """`now` may be of another strategy, and in a sweep of another detector."""
    try:
        strategy = find_strategy(run.strategy)
    except AldetError:  # it has been removed or renamed
        return False
    if run.fingerprint.detector != detector_digest(run.settings["model"].get("detector")):
        return False
    now = replace(now, strategies=strategy_digest(strategy))
    return matches(portable(run), _without_folders(settings), now, sweep)


def portable(run: Run) -> Run:
    """Without this machine's paths. The fingerprint says what the data and the weights hold."""
    return replace(run, settings=_without_folders(run.settings))


def _without_folders(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {key: _without_folders(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return [_without_folders(value) for value in setting]
    is_path = isinstance(setting, str) and Path(setting).is_absolute()
    return Path(setting).name if is_path else setting
