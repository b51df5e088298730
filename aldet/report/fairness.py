"""Which runs may be compared: those that differ only in strategy, seed and a declared sweep."""

from typing import Any

from aldet.records.errors import AldetError, first_few, suggest
from aldet.records.results import Fingerprint, Run
from aldet.report.arms import Arm

# The fingerprint says what the data and the weights hold, wherever they lie.
FREE = ("utility", "aggregation", "seed", "data.path", "data.labels", "data.name", "model.weights")
BUDGET = (
    "cycles",
    "acquire.first",
    "acquire.first_by",
    "acquire.batch",
    "acquire.unit",
    "acquire.price_image",
    "acquire.price_box",
    "stop.target_ap50",
    "stop.images",
)
DATA, WEIGHTS, CODE = "the data", "the starting weights", "the code"
SHAPED_BY = {DATA: ("data.", "generate.", "split."), WEIGHTS: ("model.",)}
DETECTOR = "model.detector"
OF_FAMILY = ("model.", "train.")  # each family has keys of its own here, and some may be left out
CURRENT = "Add --current for the runs that match params.yaml, or name the experiments"


def flatten(settings: dict[str, Any]) -> dict[str, Any]:
    """{"train.lr": 0.01, ...}, with `cycles` as a number."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and key != "cycles":
            flat |= {f"{key}.{inner}": each for inner, each in flatten(value).items()}
        else:
            flat[key] = len(value) if key == "cycles" else value
    return flat


def is_ceiling(run: Run) -> bool:
    return run.cycles[0].images == run.pool_images


def variant(settings: dict[str, Any], sweep: list[str], ceiling: bool) -> str:
    """The swept values. A ceiling has no budget, so one serves all budgets."""
    flat = flatten(settings)
    return ", ".join(f"{key}={flat.get(key)}" for key in sweep if not (ceiling and key in BUDGET))


def variant_of(run: Run, sweep: list[str]) -> str:
    return variant(run.settings, sweep, is_ceiling(run))


def check_sweep(sweep: list[str], settings: dict[str, Any]) -> None:
    known = [key for key in flatten(settings) if key not in FREE or key == "model.weights"]
    for key in sweep:
        if key not in known:
            raise AldetError(f"{key!r} is not a setting that can be swept. {suggest(key, known)}")


def conditions(settings: dict[str, Any], rests_on: Fingerprint, ceiling: bool) -> dict[str, Any]:
    """Everything that decides a run's result, apart from its strategy and seed."""
    free = FREE + (BUDGET if ceiling else ())
    shared = {key: value for key, value in flatten(settings).items() if key not in free}
    shared[f"the code of the detector {shared.get(DETECTOR)}"] = rests_on.detector
    return shared | {DATA: rests_on.data, WEIGHTS: rests_on.weights, CODE: rests_on.code}


def differing(a: dict[str, Any], b: dict[str, Any], sweep: list[str]) -> list[str]:
    """The conditions in which two runs differ without the sweep accounting for it."""
    unshared = [key for key in a.keys() ^ b.keys() if key.startswith(OF_FAMILY)]
    keys = [key for key in a if key in b and a[key] != b[key]] + sorted(unshared)
    swept = [key for key in sweep if key in keys or key not in a]
    excused = [name for name, by in SHAPED_BY.items() if any(key.startswith(by) for key in swept)]
    if DETECTOR in swept:  # the same key need not mean the same to two families
        excused += [key for key in keys if key.startswith(OF_FAMILY)]
    return [key for key in keys if key not in sweep and key not in excused]


def matches(run: Run, settings: dict[str, Any], now: Fingerprint, sweep: list[str]) -> bool:
    """Whether running the same strategy and seed with `settings` now would repeat `run`."""
    ceiling = is_ceiling(run)
    then = conditions(run.settings, run.fingerprint, ceiling)
    same_strategies = ceiling or run.fingerprint.strategies == now.strategies
    return same_strategies and not differing(conditions(settings, now, False), then, sweep)


def refuse_mixing(runs: dict[str, Run], sweep: list[str], remedy: str = CURRENT) -> None:
    """`runs` are by experiment name."""
    each = {name: conditions(r.settings, r.fingerprint, is_ceiling(r)) for name, r in runs.items()}
    for name, run in runs.items():
        if not is_ceiling(run):  # only runs of one strategy need share its code
            each[name][f"the code of {run.strategy}"] = run.fingerprint.strategies
        if run.device:
            each[name]["the device"] = run.device
    names = list(each)
    for index, second in enumerate(names):
        for first in names[:index]:
            if keys := differing(each[first], each[second], sweep):
                faults = [
                    f"{key} is {each[first].get(key, 'not set')} in {first}, "
                    f"and {each[second].get(key, 'not set')} in {second}"
                    for key in keys
                ]
                option = "" if keys[0].startswith("the ") else f", or give --sweep {keys[0]}"
                listed = first_few(faults, 8)
                raise AldetError(
                    f"These experiments cannot be compared:{listed}\n{remedy}{option}."
                )


def refuse_other_tests(arms: list[Arm]) -> None:
    """A baseline of another variant must have been measured in the same way."""
    for arm in arms:
        ours, theirs = arm.runs[0], (arm.baseline(arms) or arm).runs[0]
        same_data = ours.fingerprint.data == theirs.fingerprint.data
        if not same_data or ours.settings["evaluate"] != theirs.settings["evaluate"]:
            raise AldetError(
                f'"{arm.label}" cannot be compared against "{arm.against}": their data, splits '
                "or evaluate sections differ. Give --against a strategy without its variant."
            )
