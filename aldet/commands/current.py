"""Whether an earlier run is what the same strategy and seed would give today."""

from dataclasses import replace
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
    return matches(run, settings, replace(now, strategies=strategy_digest(strategy)), sweep)
