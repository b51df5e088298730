"""A detector with its weights: what gets trained, stored, opened and asked."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.detectors.families import find_family
from aldet.detectors.protocol import Detector
from aldet.detectors.sizing import refuse_shrunk
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need, Request
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings
from aldet.training.job import TrainingJob

FOR_AP = Request(Need.DETECTIONS, for_ap=True)


def detector_for(settings: ModelSettings) -> Detector:
    return find_family(settings.detector)(settings)


@dataclass(frozen=True)
class Model:
    detector: Detector
    checkpoint: Checkpoint

    @classmethod
    def train(cls, settings: ModelSettings, start: Checkpoint, job: TrainingJob) -> Model:
        detector, began = detector_for(settings), time.perf_counter()
        if size := getattr(settings, "image_size", None):
            refuse_shrunk(job.images, job.labels, size)
        if len(job.images) and (device := detector.device()):
            job.history.device = device
            print(f"Training on {job.history.device}", flush=True)
        learnt = detector.fit(start, job)
        job.history.seconds = max(job.history.seconds, time.perf_counter() - began)
        classes = job.labels.class_names
        return cls(detector, replace(learnt, classes=classes, model=settings.model_dump()))

    @classmethod
    def open(cls, path: Path) -> Model:
        checkpoint = Checkpoint.load(path)
        if not checkpoint.model:
            raise AldetError(f"{path} holds starting weights, and no trained model.")
        family = find_family(checkpoint.model.get("detector"))
        return cls(family(family.Model.model_validate(checkpoint.model)), checkpoint)

    @property
    def classes(self) -> list[str]:
        return self.checkpoint.classes

    @property
    def parameters(self) -> int:
        """A family says so itself if its checkpoint has buffers, or leaves a frozen part out."""
        stored = sum(each.size for each in self.checkpoint.weights.values())
        return int(self.checkpoint.config.get("parameters", stored))

    def evidence(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        return self.detector.load(self.checkpoint).evidence(images, request)

    def detect(self, images: ImageSet) -> Iterator[Detections]:
        """With dropout off. Of an ensemble, the first member's."""
        return (evidence.samples[0] for evidence in self.evidence(images, FOR_AP))
