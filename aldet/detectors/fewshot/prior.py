"""The prior: a pretrained detector whose boxes are fused with the head's where classes match."""

from dataclasses import replace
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
from aldet.evaluation.evaluate import evaluate
from aldet.records.boxes import Floats, iou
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
SHARPEN = 3  # a power: DETR gives even its guesses a confidence near 1
SAME_OBJECT = 0.5  # IoU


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
        self._options = {"image_size": settings.prior_size, "precision": settings.precision}
        self.target = np.array([known.get(index, -1) for index in range(len(own))], int)
        self.knows = np.isin(np.arange(len(classes)), self.target)

    def trust(self, images: ImageSet, labels: Labels) -> list[float]:
        """Its share of each class's confidence, from its AP50 on labelled images.

        A name can match where the objects do not, as with a mouse, or cars seen from above. And
        the more boxes the head has learnt from, the less it needs help.
        """
        ap = np.full(len(self.knows), GUESSED_AP)
        if self.knows.any() and len(images):
            judged = judged_images(images).images
            shown = track(judged, "judging the prior", len(judged))
            found = [self.detect(images.root, image) for image in shown]
            ids = [labels.ids[images.images.index(image)] for image in judged]
            measured = evaluate(labels.only(ids), Predictions.collect(ids, found)).classes
            for name, each in measured.items():
                total = each.ap50 * each.boxes + GUESSED_AP * GUESS_WEIGHT
                ap[labels.class_names.index(name)] = total / (each.boxes + GUESS_WEIGHT)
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


def fuse(own: Detections, prior: Detections, trust: Floats) -> Detections:
    """Weighted box fusion (Solovyev et al. 2021): a box that both find gets both their votes."""
    assert own.probabilities is not None
    prior = prior[trust[prior.classes] > 0]
    votes = prior.scores**SHARPEN * trust[prior.classes]
    boxes, scores = own.boxes.copy(), own.scores * (1 - trust[own.classes])
    same = iou(prior.boxes[:, None], own.boxes) > SAME_OBJECT
    same &= prior.classes[:, None] == own.classes
    alone = np.ones(len(votes), bool)
    for index in np.flatnonzero(same.any(axis=1)):
        if same[index, match := same[index].argmax()]:  # the best that is not yet taken
            scores[match] += votes[index]
            share = votes[index] / max(scores[match], 1e-12)
            boxes[match] += share * (prior.boxes[index] - boxes[match])
            alone[index], same[:, match] = False, False

    classes = np.append(own.classes, prior.classes[alone])
    scores = np.append(scores, votes[alone]).astype(np.float32)
    others = np.pad(own.probabilities, [(0, alone.sum()), (0, 0)])
    fused = Detections(np.vstack([boxes, prior.boxes[alone]]), classes, scores, others)
    return with_scores(fused, scores)[np.argsort(-scores, kind="stable")]


def with_scores(found: Detections, scores: Floats) -> Detections:
    """What the new confidences leave is shared among the other outcomes as before."""
    assert found.probabilities is not None
    own, rest = (np.arange(len(scores)), found.classes + 1), found.probabilities.copy()
    rest[own] = 0
    rest[:, 0] += 1e-9  # for a box without any other opinion
    rest *= ((1 - scores) / rest.sum(axis=1))[:, None]
    rest[own] = scores
    return replace(found, scores=scores, probabilities=rest)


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
