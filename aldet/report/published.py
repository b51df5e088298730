"""AP50 as published by Choi et al. 2021, in points. These numbers are quoted, not measured.

They are the means of the supplement's Tables 3 to 5, 7 and 8.
"""

from typing import Any

from aldet.records.results import Run
from aldet.report.fairness import flatten

# The pool's images, the first batch and each later batch -> strategy -> AP50 of each cycle.
CURVES = {
    (5011, 2000, 1000): {"gmm": [62.43, 67.32, 69.43], "eff": [62.91, 67.61, 69.66]},
    (82_081, 5000, 1000): {"gmm": [27.70, 29.28, 30.51], "eff": [27.33, 29.06, 30.02]},
    (16_551, 1000, 9000): {"gmm": [52.54, 74.93]},
    (16_551, 1000, 3000): {"gmm": [52.54, 67.97, 73.35, 75.50]},
    (16_551, 1000, 1000): {
        "random": [52.62, 60.82, 64.23, 66.33, 67.51, 68.60, 69.27, 70.10, 70.44, 71.17],
        "entropy": [52.62, 61.23, 63.57, 66.94, 68.70, 69.82, 70.18, 71.12, 71.66, 72.22],
        "core_set": [52.62, 62.36, 65.90, 67.63, 68.88, 69.44, 70.16, 70.83, 71.15, 71.71],
        "llal": [52.38, 60.95, 64.91, 66.90, 69.05, 70.35, 71.49, 72.13, 72.73, 73.38],
        "mc25": [52.35, 60.59, 66.90, 68.40, 70.80, 71.90, 73.81, 74.75, 75.58, 76.01],
        "mc50": [52.35, 60.59, 66.60, 68.90, 70.60, 72.00, 73.67, 74.68, 75.49, 75.67],
        "ensemble": [52.54, 60.20, 65.70, 69.20, 71.50, 72.90, 74.29, 74.91, 75.89, 75.90],
        "gmm": [52.54, 61.30, 65.56, 68.43, 70.77, 72.52, 73.52, 74.53, 75.09, 75.98],
        "eff": [52.54, 61.21, 66.57, 68.49, 70.73, 71.85, 73.18, 74.29, 74.83, 75.84],
    },
}
COMMON = {
    "model.backbone": "vgg16",
    "model.weights": "imagenet",
    "model.image_size": [300, 300],
    "model.head": "plain",  # the strategies set their own
    "model.components": 4,
    "model.loss_module": False,
    "train.optimiser": "sgd",
    "train.lr": 0.001,
    "train.batch": 32,
    "train.frozen": 0,
    "train.class_loss": "type1",
}
BY_POOL = {
    5011: {"evaluate.metric": "voc07", "train.min_steps": 120_000},
    16_551: {"evaluate.metric": "voc07", "train.epochs": 300},
    82_081: {"evaluate.metric": "coco", "train.min_steps": 120_000},
}


def published_curve(run: Run) -> tuple[list[int], list[float]]:
    """Images and AP50 as a fraction. Both are empty unless the run follows the paper's protocol."""
    settings = flatten(run.settings)
    first, batch = settings["acquire.first"], settings["acquire.batch"]
    points = CURVES.get((run.pool_images, first, batch), {}).get(run.strategy)
    if not points or not _follows_protocol(settings, run.pool_images):
        return [], []
    return [first + cycle * batch for cycle in range(len(points))], [p / 100 for p in points]


def _follows_protocol(settings: dict[str, Any], pool_images: int) -> bool:
    """Another family of detectors lacks some of these keys."""
    wanted = COMMON | BY_POOL[pool_images]
    # The one switch among the augmentations turns on the paper's crops and mirroring.
    crops = any(settings[key] is True for key in settings if key.startswith("train.augment."))
    return crops and all(settings.get(key) == value for key, value in wanted.items())
