"""The default detector's entry in the table of detectors."""

import math
from pathlib import Path
from typing import Any

from aldet.detectors.fewshot.settings import FewShotSettings, FewShotTraining
from aldet.detectors.protocol import Detector, Predictor
from aldet.detectors.sizing import DataProfile, most_detections
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need
from aldet.records.images import ImageSet
from aldet.training.job import TrainingJob

WANTED_SIDE = 32  # pixels that the smaller quarter of the boxes should reach: two tokens
SIZE_STEP = 64  # coarse, so that more labels seldom change the size and so the stored features
PRIOR_LONG_SIDE = {False: 512, True: 1056}  # at least, by whether there is a GPU


class FewShot(Detector):
    Model = FewShotSettings
    Train = FewShotTraining
    gives = (
        Need.DETECTIONS
        | Need.DISTRIBUTIONS
        | Need.DROPOUT
        | Need.OBJECTNESS
        | Need.CONSENSUS
        | Need.EMBEDDING
        | Need.SUPPORT
        | Need.FEATURES
    )
    settings: FewShotSettings

    def pretrained(self, folder: Path) -> Checkpoint:
        """The two large networks are named by their digests, and stay in the hub's cache."""
        from aldet.detectors.fewshot import prior, trunk

        weights, config = trunk.describe(self.settings)
        return Checkpoint(weights, config={"trunk": config, "prior": prior.describe(self.settings)})

    def fit(self, start: Checkpoint, job: TrainingJob) -> Checkpoint:
        from aldet.detectors.fewshot.objective import teach, train_head
        from aldet.detectors.fewshot.prior import Prior
        from aldet.detectors.tensors import as_arrays

        head = train_head(self.settings, start, job)
        prior = Prior(self.settings, start, job.labels.class_names)
        learnt = sum(each.numel() for each in head.parameters())
        config = {
            "trust": (trust := prior.trust(job.images, job.labels)),
            "max_detections": most_detections(job.labels, usual=100),
            "parameters": learnt + start.config["trunk"]["parameters"] + prior.parameters(trust),
        }

        def checkpoint() -> Checkpoint:
            weights = start.weights | as_arrays(head.state_dict(prefix="head."))
            return Checkpoint(weights, job.labels.class_names, config=start.config | config)

        if len(job.unlabelled) and job.labels.counted.any():
            teach(head, self.load(checkpoint()), self.settings, start, job)
        return checkpoint()

    def load(self, checkpoint: Checkpoint) -> Predictor:
        from aldet.detectors.fewshot.predictor import FewShotPredictor

        return FewShotPredictor(self.settings, checkpoint)

    @property
    def batch_size(self) -> int:
        from aldet.detectors.fewshot.predictor import batch_size

        return batch_size(self.settings)

    def device(self) -> str:
        from aldet.detectors.fewshot.trunk import in_int8
        from aldet.runtime.device import describe_device

        int8 = " and int8" if in_int8(self.settings.precision) else ""
        return describe_device(self.settings.float_precision) + int8

    def estimate(self, start: Checkpoint, job: TrainingJob, pool: ImageSet) -> float:
        from aldet.detectors.fewshot.timing import estimate_seconds

        return estimate_seconds(self.settings, start, job, pool)

    @classmethod
    def recipe(cls, data: DataProfile) -> dict[str, dict[str, Any]]:
        usual, most = ((448, 1024), 2048) if data.gpu else ((448, 640), 1280)
        wanted = data.long_side(usual, most, WANTED_SIDE)
        long_side = SIZE_STEP * math.ceil(wanted / SIZE_STEP)
        sizes = {
            "image_size": data.image_size(long_side, 16),
            "prior_size": data.image_size(max(long_side, PRIOR_LONG_SIDE[data.gpu]), 16),
        }
        return {"model": sizes}
