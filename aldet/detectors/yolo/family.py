"""YOLO's settings, and its entry in the table of detectors."""

import math
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from aldet.detectors.foreign.settings import ForeignSettings, absolute
from aldet.detectors.protocol import Detector, Predictor
from aldet.detectors.sizing import DataProfile
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import Need
from aldet.records.sections import Count, Positive, TrainSettings, Whole
from aldet.training.job import TrainingJob

Probability = Annotated[float, Field(ge=0, le=1)]

OFFICIAL = re.compile(r"yolov?\d+[\w-]*\.(pt|yaml)")
ARCHITECTURES = (".yaml", ".yml")


class YoloSettings(ForeignSettings):
    name: str = Field("yolo11n.pt", description="Ultralytics' name, for weights hub or none")

    @property
    def is_random(self) -> bool:
        return self.weights == "none" or self.weights.endswith(ARCHITECTURES)


class YoloTraining(TrainSettings):
    epochs: Whole = Field(30, description="0, with min_steps 0, uses the model as it is")
    min_steps: Whole = Field(0, description="small sets get more epochs, to reach this")
    batch: Count = 8
    lr: Positive = Field(0.001, description="of AdamW")
    frozen: Whole = Field(0, description="the first layers that do not learn")
    mosaic: Probability = Field(1.0, description="how often four images are joined")
    mirror: Probability = Field(0.5, description="how often an image is flipped")

    def epochs_on(self, images: int, epoch_size: int | None) -> int:
        """Ultralytics trains in whole epochs."""
        steps = self.epochs * math.ceil((epoch_size or images) / self.batch)
        return math.ceil(max(steps, self.min_steps) / math.ceil(images / self.batch))


class Yolo(Detector):
    Model = YoloSettings
    Train = YoloTraining
    gives = Need.DETECTIONS | Need.EMBEDDING | Need.SUPPORT | Need.FEATURES | Need.VIEWS
    settings: YoloSettings

    def pretrained(self, folder: Path) -> Checkpoint:
        _require_ultralytics()
        from aldet.detectors.yolo.network import architecture, download, read

        weights, name = self.settings.weights, self.settings.name
        if weights == "hub":
            return download(name)
        if weights == "none":
            return architecture(Path(name).with_suffix(".yaml"))
        return architecture(folder / weights) if self.settings.is_random else read(folder / weights)

    def fit(self, start: Checkpoint, job: TrainingJob) -> Checkpoint:
        _require_ultralytics()
        from aldet.detectors.yolo.trainer import fine_tune

        return fine_tune(self.settings, start, job)

    def load(self, checkpoint: Checkpoint) -> Predictor:
        _require_ultralytics()
        from aldet.detectors.yolo.predictor import YoloPredictor

        return YoloPredictor(checkpoint, self.settings.image_size)

    def device(self) -> str:
        _require_ultralytics()
        from aldet.detectors.yolo.trainer import precision
        from aldet.runtime.device import describe_device

        return describe_device(precision())

    def validate(self, train: YoloTraining) -> None:
        if train.frozen and self.settings.is_random:
            raise ValueError(
                "train.frozen would freeze random weights: set it to 0, or set model.weights"
            )

    @classmethod
    def recipe(cls, data: DataProfile) -> dict[str, dict[str, Any]]:
        usual, most = ((640, 1280), 4096) if data.gpu else ((416, 640), 2048)
        size = data.image_size(data.long_side(usual, most), 32)
        train = {"epochs": 100, "batch": 16} if data.gpu else {"epochs": 15, "batch": 8}
        return {"model": {"image_size": size}, "train": train | {"min_steps": 300}}

    @classmethod
    def named(cls, name: str) -> dict[str, Any] | None:
        path = absolute(name)
        if path.suffix not in (".pt", *ARCHITECTURES):
            return None
        if path.is_file():
            return {"weights": str(path), "name": path.name}
        if not OFFICIAL.fullmatch(name):
            raise AldetError(f"{path} does not exist. Correct the path.")
        return {"weights": "hub" if path.suffix == ".pt" else "none", "name": name}


def _require_ultralytics() -> None:
    if not find_spec("ultralytics"):
        raise AldetError(
            "YOLO needs the package ultralytics, whose licence is AGPL-3.0. Install it with "
            "`pip install ultralytics`."
        )
