"""Runs with made-up numbers, for testing and timing the comparison without training."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from aldet.evaluation.evaluate import ERRORS, FALSE_POSITIVES
from aldet.records.results import Cycle, Evaluation, Fingerprint, Precision, Run, Seconds
from aldet.study.preset import preset_settings


@cache
def _settings() -> dict[str, Any]:
    return preset_settings("demo").model_dump()


def made_up_run(
    strategy: str,
    seed: int,
    ap50: Sequence[float],
    boxes: Sequence[int] = (),
    classes: Sequence[str] = ("car", "bus"),
    **sections: dict[str, Any],
) -> Run:
    """A run with the given learning curve, and ten images a cycle."""
    boxes = boxes or [50 * (n + 1) for n in range(len(ap50))]
    counts = {"class": dict.fromkeys(classes, 25), "timeofday": {"daytime": 7, "night": 3}}

    def cycle(n: int) -> Cycle:
        precision = Precision(ap50[n], ap50[n] / 2, 200, ap50[n] / 3)
        evaluation = Evaluation(
            precision,
            dict.fromkeys(classes, precision),
            {"timeofday": {"daytime": precision, "night": Precision(ap50[n] / 2, 0.1, 150, 0.1)}},
            dict.fromkeys(["TPgt", "FN", "TPpred", *FALSE_POSITIVES], 0.2),
            dict.fromkeys(ERRORS, 0.05),
        )
        batch = [f"i{10 * n + i}" for i in range(10)]
        return Cycle(n, 10 * (n + 1), boxes[n], Seconds(1, 2, 1), batch, 0, counts, evaluation)

    changed = {name: _settings()[name] | values for name, values in sections.items()}
    return Run(
        strategy,
        seed,
        "made-up numbers",
        Fingerprint("data", "weights", "code", "strategies"),
        _settings() | changed | {"utility": strategy, "seed": seed},
        design={},
        parameters=10**6,
        forward_seconds=0.01,
        pool_images=1000,
        pool_boxes=5000,
        pool_histograms=counts,
        cycles=[cycle(n) for n in range(len(ap50))],
        ended=None,
    )
