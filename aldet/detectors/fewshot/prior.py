"""The prior: a pretrained detector whose boxes are fused with the head's where classes match."""

from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aldet.detectors.families import find_family, model_section
from aldet.detectors.features import FeatureCache, Features
from aldet.detectors.fewshot.frozen import content_digest, refuse_changed
from aldet.detectors.fewshot.settings import FewShotSettings
from aldet.detectors.model import FOR_AP
from aldet.detectors.protocol import Detector, Predictor
from aldet.detectors.synonyms import known_classes
from aldet.evaluation.matching import curves, detection_limit, matcher
from aldet.records.boxes import Floats
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections
from aldet.records.images import Image, ImageSet
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.runtime.progress import track

JUDGED_ON = 100  # labelled images
GUESSED_AP, GUESS_WEIGHT = 0.6, 3  # the AP50 that is assumed, and the boxes that it counts as
HEAD_AP, HALF_LEARNT = 0.9, 15  # the head's weight with many boxes, and the boxes that give half
LEAST_TRUST = 0.05  # below this for every class, the prior is not worth its time


def describe(settings: FewShotSettings) -> dict[str, Any] | None:
    if settings.prior is None:
        return None
    weights, digest = _weights(settings.prior)
    size = sum(each.size for each in weights.weights.values())
    return {"digest": digest, "classes": weights.classes, "parameters": size}


class Prior:
    """It is loaded only when an image is not in the store."""

    def __init__(
        self, settings: FewShotSettings, checkpoint: Checkpoint, classes: list[str]
    ) -> None:
        self.settings, self.config = settings, checkpoint.config["prior"]
        own = self.config["classes"] if self.config else []
        known = known_classes(own, classes, settings.class_map)
        self._options = {"image_size": settings.prior_size, "precision": settings.float_precision}
        self.target = np.array([known.get(index, -1) for index in range(len(own))], int)
        self.knows = np.isin(np.arange(len(classes)), self.target)

    def trust(self, images: ImageSet, labels: Labels) -> list[float]:
        """Its share of each class's confidence, from its AP50 on labelled images.

        A name can match where the objects do not, as with a mouse, or cars seen from above. And
        the more boxes the head has learnt from, the less it needs help.
        """
        ap: Floats = np.full(len(self.knows), GUESSED_AP)
        if self.knows.any() and len(images):
            judged = judged_images(images).images
            shown = track(judged, "judging the prior", len(judged))
            found = [self.detect(images.root, image) for image in shown]
            truth = labels.only([labels.ids[images.images.index(image)] for image in judged])
            predictions = Predictions.collect(truth.ids, found)
            match = matcher(truth, predictions, detection_limit(truth, predictions))
            precision, _ = curves(match(~truth.counted))
            seen = np.bincount(truth.classes[truth.counted], minlength=len(ap))
            ap = (precision[0].mean(axis=0) * seen + ap * GUESS_WEIGHT) / (seen + GUESS_WEIGHT)
        boxes = np.bincount(labels.classes[labels.counted], minlength=len(ap))
        trust = self.knows * ap / (ap + HEAD_AP * boxes / (boxes + HALF_LEARNT))
        return [round(float(each), 3) if each >= LEAST_TRUST else 0.0 for each in trust]

    def parameters(self, trust: list[float]) -> int:
        return int(self.config["parameters"]) if any(trust) else 0

    def detect(self, root: Path, image: Image) -> Detections:
        """Its detections of the user's classes, best first."""

        def compute() -> Features:
            (evidence,) = self._predictor.evidence(ImageSet(root, [image]), FOR_AP)
            (found,) = evidence.samples
            return {
                key: torch.tensor(getattr(found, key)) for key in ("boxes", "classes", "scores")
            }

        stored = {key: each.numpy() for key, each in self.cache.get(image, compute).items()}
        found = Detections(stored["boxes"], self.target[stored["classes"]], stored["scores"])
        return found[found.classes >= 0]

    @cached_property
    def cache(self) -> FeatureCache:
        assert self.settings.prior
        package = _detector(self.settings.prior).__module__.split(".")[-2]
        identity = repr([self.config, self._options, version("transformers")])
        return FeatureCache(
            identity, ["detectors/foreign", "detectors/networks/norms.py", f"detectors/{package}"]
        )

    @cached_property
    def _predictor(self) -> Predictor:
        assert self.settings.prior
        weights, digest = _weights(self.settings.prior)
        refuse_changed(self.settings.prior, digest, self.config["digest"])
        return _detector(self.settings.prior, **self._options).load(weights)


def judged_images(labelled: ImageSet) -> ImageSet:
    """By digest, so that the next round asks for much the same ones."""
    ordered = sorted(labelled.images, key=lambda image: image.digest)
    return ImageSet(labelled.root, ordered[:JUDGED_ON])


@cache
def _weights(name: str) -> tuple[Checkpoint, str]:
    weights = _detector(name).pretrained(Path())
    return weights, content_digest(weights.weights)


def _detector(name: str, **options: object) -> Detector:
    """A stored model may come from anybody, so it must not lead to a file that can run code."""
    section = {} if Path(name).suffix == ".pt" or Path(name).is_file() else model_section(name)
    if section.get("weights") != "hub" and not (Path(name).is_absolute() and Path(name).is_dir()):
        raise AldetError(
            f"model.prior is {name!r}. Give a hub name, a folder's full path, or null."
        )
    family = find_family(section["detector"])
    return family(family.Model.model_validate(section | options))
