"""AP, TIDE's errors and all slices of 3,000 made-up frames, beside pycocotools' AP alone."""

import statistics
import time

import numpy as np
import typer

from aldet.evaluation.evaluate import evaluate
from aldet.evaluation.reference import reference_ap
from benchmarks.made_up import made_up_labels, made_up_predictions
from benchmarks.results import record


def main(images: int = 3_000, each: int = 100) -> None:
    rng = np.random.default_rng(0)
    labels = made_up_labels(np.full((images, 2), (1280, 720)), rng)
    predictions, seconds = made_up_predictions(labels, each, rng), []
    for _ in range(3):
        began = time.perf_counter()
        ours = evaluate(labels, predictions)
        seconds.append(time.perf_counter() - began)
    median, theirs = statistics.median(seconds), {}
    for name, stock in {"pycocotools": True, "pycocotools_one_range": False}.items():
        began = time.perf_counter()
        ap50, ap = reference_ap(labels, predictions, stock)
        theirs[name] = round(time.perf_counter() - began, 1)
    record(
        "evaluation",
        {
            **{f"vs_{name}": round(spent / median, 1) for name, spent in theirs.items()},
            "seconds": {"aldet": round(median, 2), **theirs},
            "ap50": round(ap50, 4),
            "largest_difference": max(abs(ours.overall.ap50 - ap50), abs(ours.overall.ap - ap)),
            "slices": sum(map(len, ours.slices.values())),
            "images": images,
            "boxes": len(labels.boxes),
            "detections": len(predictions.scores),
        },
    )


if __name__ == "__main__":
    typer.run(main)
