"""Made-up runs, labels and detections, for testing and timing without data or training."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from aldet.datasets.classes import PAPER
from aldet.evaluation.evaluate import ERRORS, FALSE_POSITIVES
from aldet.records.boxes import Floats, Ints
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.records.results import Cycle, Evaluation, Fingerprint, Precision, Run, Seconds
from aldet.study.preset import preset_settings

BOXES_AN_IMAGE = 18.4  # as in BDD100K
VALUES = {"weather": 7, "scene": 7, "timeofday": 4}  # of each of its attributes


def made_up_labels(sizes: Ints, rng: np.random.Generator) -> Labels:
    """For (M, 2) widths and heights: mostly small boxes, and half of them of one class."""
    image = np.repeat(np.arange(len(sizes)), rng.poisson(BOXES_AN_IMAGE, len(sizes)))
    unmarked = np.zeros(len(image), bool)
    return Labels(
        [str(number) for number in range(len(sizes))],
        PAPER,
        {k: [f"{k} {v}" for v in rng.integers(n, size=len(sizes))] for k, n in VALUES.items()},
        image,
        _boxes(sizes[image], rng),
        _classes(len(image), rng),
        unmarked,
        unmarked,
        {flag: rng.integers(2, size=len(image)) for flag in ("occluded", "truncated")},
    )


def made_up_predictions(
    labels: Labels, each: int, rng: np.random.Generator, size: tuple[int, int] = (1280, 720)
) -> Predictions:
    """On frames of one size: two near every true box, and the rest anywhere."""
    near = np.tile(np.arange(len(labels.boxes)), 2)
    sides = np.tile(labels.boxes[near, 2:] - labels.boxes[near, :2], 2)
    jittered = labels.boxes[near] + sides * rng.normal(0, 0.1, sides.shape)
    kinds = np.where(rng.random(len(near)) < 0.8, labels.classes[near], _classes(len(near), rng))
    left = each - np.bincount(labels.image[near], minlength=len(labels.ids))
    stray = np.repeat(np.arange(len(labels.ids)), left.clip(min=0))
    image = np.append(labels.image[near], stray)
    boxes = np.vstack([jittered, _boxes(np.full((len(stray), 2), size), rng)])
    classes = np.append(kinds, _classes(len(stray), rng))
    scores = np.append(rng.beta(2, 2, len(near)), rng.beta(1, 5, len(stray)))
    order = np.lexsort((-scores, image))
    return Predictions(labels.ids, image[order], boxes[order], classes[order], scores[order])


def _boxes(sizes: Ints, rng: np.random.Generator) -> Floats:
    sides = rng.lognormal(-3, 0.8, (len(sizes), 1)) * rng.uniform(0.7, 1.4, (len(sizes), 2))
    sides = (sides * sizes[:, :1]).clip(2, 0.9 * sizes)
    corner = rng.random(sides.shape) * (sizes - sides)
    return np.hstack([corner, corner + sides]).round(2)


def _classes(count: int, rng: np.random.Generator) -> Ints:
    return (rng.geometric(0.5, count) - 1).clip(max=len(PAPER) - 1)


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
