"""Do the `bdd100k` preset's optimiser settings learn within a first cycle's 260 steps?

The preset's rate, batch, epochs, schedule, dropout and head widths are kept. So that two CPU
cores can run it, the trunk is a frozen ResNet-18 on frames of 320x180. In place of the COCO
weights stands a detector trained on other frames with three classes. As with COCO's, its
predictors are then replaced.
"""

from pathlib import Path
from typing import Any

import numpy as np
import typer

from aldet.datasets.splits import make_splits
from aldet.detectors.model import Model, detector_for
from aldet.detectors.networks.settings import NetworkTraining
from aldet.evaluation.evaluate import evaluate
from aldet.records.checkpoint import Checkpoint
from aldet.records.images import ImageSet
from aldet.records.predictions import Predictions
from aldet.records.sections import ClassSet
from aldet.study.preset import preset_settings
from aldet.training.job import TrainingJob
from benchmarks.results import record

SMALLER: dict[str, Any] = {
    "split": {"test": 500, "pool": 1024, "val": 300},
    "model": {
        "backbone": "resnet18",
        "weights": "imagenet",
        "image_size": [320, 180],
        "strides": [8, 16],
        "anchors": [[8, 16], [32, 64]],
        "proposals": 100,
        "precision": "float32",
    },
    "train": {
        "at_once": None,
        "frozen": 5,
        "proposals": 100,
        "rois": 32,
        "augment": {"probability": 0.0},
    },
}
STAND_IN = {"lr": 1e-3, "batch": 4, "epochs": 4, "beta2": 0.99, "schedule": "cosine"}
PACKAGE_EPS = 1e-5


def main(data: Path) -> None:
    settings = preset_settings("bdd100k", SMALLER)
    preset = settings.train
    assert isinstance(preset, NetworkTraining)

    def train(
        classes: ClassSet, half: int, start: Checkpoint, recipe: NetworkTraining
    ) -> tuple[Model, dict[str, float]]:
        splits = make_splits(data, classes, settings.split)
        pool = ImageSet(data, splits.manifest.pool[half::2])
        val = ImageSet(data, splits.manifest.val)
        job = TrainingJob(pool, splits.labels["pool"].only(pool.ids), recipe)
        model = Model.train(settings.model, start, job)
        losses = job.history.losses
        found = Predictions.collect(val.ids, model.detect(val))
        ap50 = evaluate(splits.labels["val"], found).classes["car" if half else "vehicle"].ap50
        epoch = len(losses) // recipe.epochs
        result = {
            "steps": len(losses),
            "first_epoch_loss": round(float(np.mean(losses[:epoch])), 3),
            "last_epoch_loss": round(float(np.mean(losses[-epoch:])), 3),
            "car_ap50" if half else "vehicle_ap50": round(ap50, 3),
        }
        print(f"rate {recipe.lr:g}, eps {recipe.eps:g}: {result}", flush=True)
        return model, result

    imagenet = detector_for(settings.model).pretrained(Path())
    stand_in, results = train("three", 0, imagenet, preset.model_copy(update=STAND_IN))
    weights = {k: v for k, v in stand_in.checkpoint.weights.items() if "box_predictor" not in k}
    arms = {}
    for eps in (preset.eps, PACKAGE_EPS):
        recipe = preset.model_copy(update={"eps": eps})
        _, arms[f"eps {eps:g}"] = train("paper", 1, Checkpoint(weights), recipe)
    record("optimiser", {"stand_in": results, **arms})


if __name__ == "__main__":
    typer.run(main)
