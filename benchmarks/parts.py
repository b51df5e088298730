"""The seconds that each part of the default detector takes, on driving frames at 640x352."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from aldet.detectors.fewshot.predictor import FewShotPredictor
from aldet.detectors.model import FOR_AP, Model, detector_for
from aldet.records.images import Image, ImageSet
from aldet.study.preset import preset_settings
from aldet.training.job import TrainingJob
from benchmarks.frames import frames
from benchmarks.made_up import made_up_labels
from benchmarks.results import finished, record

WARM_UP = 10  # images that load the networks, and are not timed


def seconds_of(work: Callable[[], object]) -> float:
    began = finished()
    work()
    return finished() - began


def measure(images: ImageSet, steps: int) -> dict[str, float]:
    settings = preset_settings("bdd100k-boxes", {"train": {"epochs": 0, "min_steps": steps}})
    start = detector_for(settings.model).pretrained(Path())
    first, timed = images.only(images.ids[:WARM_UP]), images.without(images.ids[:WARM_UP])
    sizes = np.array([(image.width, image.height) for image in first.images])
    job = TrainingJob(first, made_up_labels(sizes, np.random.default_rng(0)), settings.train)
    model = Model.train(settings.model, start, job)
    predictor = model.detector.load(model.checkpoint)
    assert isinstance(predictor, FewShotPredictor) and predictor.trust.any()

    def each_image(work: Callable[[Path, Image], object]) -> float:
        """It is first run on an image that is not stored, since that loads the network."""
        one, *others = timed.images
        work(timed.root, one)
        return seconds_of(lambda: [work(timed.root, image) for image in others]) / len(others)

    def detecting() -> float:
        list(predictor.evidence(timed, FOR_AP))
        return seconds_of(lambda: list(predictor.evidence(timed, FOR_AP))) / len(timed)

    again = replace(job, seed=1)
    found = {
        "trunk": each_image(predictor.trunk.features),
        "prior": each_image(predictor.prior.detect),
        "step": seconds_of(lambda: Model.train(settings.model, start, again)) / steps,
        "detecting": detecting(),
    }
    if predictor.at_once > 1:
        predictor.at_once = 1
        found["detecting_one_by_one"] = detecting()
    return {name: round(each, 4) for name, each in found.items()}


def main(images: Path | None = None, count: int = 40, steps: int = 200) -> None:
    """`images` needs that many different frames. The labels are made up."""
    with frames(images, count) as pool, tempfile.TemporaryDirectory() as store:
        os.environ["ALDET_FEATURES"] = store
        record("parts", {"seconds": measure(pool, steps), "images": count, "steps": steps})


if __name__ == "__main__":
    typer.run(main)
