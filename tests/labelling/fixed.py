"""A detector without torch, which sees a car and a faint coach in every image that is not black."""

import numpy as np

from aldet.datasets.pixels import load_image
from aldet.detectors.protocol import Detector, OwnModelSettings
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Detections, Evidence


class Settings(OwnModelSettings):
    class_map: dict[str, str] = {}


class Fixed(Detector):
    Model = Settings
    jobs: list

    @classmethod
    def named(cls, name):
        return {"weights": name} if name == "fixed:trained" else None

    def pretrained(self, folder):
        return Checkpoint(classes=["automobile", "coach", "dog"])

    def fit(self, start, job):
        self.jobs.append((job, self.settings))
        return Checkpoint()

    def load(self, checkpoint):
        return self

    def evidence(self, images, request):
        boxes = np.array([[8.0, 4, 28, 20], [40, 10, 70, 30]])
        found = Detections(boxes, np.array([0, 1]), np.array([0.9, 0.002]))
        for image in images.images:
            black = not load_image(images.root, image, [64, 64]).any()
            yield Evidence((found[: 0 if black else 2],))
