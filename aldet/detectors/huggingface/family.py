"""The settings of a Hugging Face detector, and its entry in the table of detectors."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field

from aldet.detectors.foreign.settings import ForeignSettings, absolute
from aldet.detectors.protocol import Detector, Predictor
from aldet.detectors.sizing import DataProfile
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import Need
from aldet.records.sections import Positive, Precision, Whole
from aldet.training.job import TrainingJob
from aldet.training.settings import LoopSettings

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
FILE_SUFFIXES = (".bin", ".json", ".onnx", ".pt", ".pth", ".safetensors", ".yaml", ".yml")
SOME_GIVE = Need.DISTRIBUTIONS | Need.DROPOUT


class HubSettings(ForeignSettings):
    name: str = Field("facebook/detr-resnet-50", description="on the hub, for weights hub or none")
    precision: Precision = Field("float32", description="or mixed: bfloat16 when it predicts")


class HubTraining(LoopSettings):
    epochs: Whole = Field(10, description="0, with min_steps 0, uses the model as it is")
    lr: Positive = 5e-5
    warmup: Whole = Field(20, description="steps over which the rate rises")
    freeze_backbone: bool = Field(True, description="false is slower, and needs a lower lr")


class HuggingFace(Detector):
    Model = HubSettings
    Train = HubTraining
    gives = Need.DETECTIONS | Need.EMBEDDING | Need.SUPPORT | Need.FEATURES | Need.VIEWS | SOME_GIVE
    settings: HubSettings

    def pretrained(self, folder: Path) -> Checkpoint:
        from aldet.detectors.huggingface.network import fetch

        return fetch(self._source(folder), random=self.settings.weights == "none")

    def fit(self, start: Checkpoint, job: TrainingJob) -> Checkpoint:
        from aldet.detectors.huggingface.objective import fine_tune

        return fine_tune(self.settings, start, job)

    def load(self, checkpoint: Checkpoint) -> Predictor:
        from aldet.detectors.huggingface.predictor import HubPredictor

        return HubPredictor(checkpoint, self.settings.image_size, self.settings.precision)

    def lacks(self, needs: Need, weights: Checkpoint | Path) -> Need:
        lacking = super().lacks(needs, weights)
        if not needs & SOME_GIVE:
            return lacking
        from aldet.detectors.hub import load_config
        from aldet.detectors.huggingface.network import has_dropout, has_softmax, stored_config

        if isinstance(weights, Checkpoint):
            config = stored_config(weights)
        else:
            config = load_config(self._source(weights))
        if not has_softmax(config):
            lacking |= needs & Need.DISTRIBUTIONS
        if not has_dropout(config):
            lacking |= needs & Need.DROPOUT
        return lacking

    def validate(self, train: HubTraining) -> None:
        if train.freeze_backbone and self.settings.weights == "none":
            raise ValueError(
                "train.freeze_backbone would freeze random weights: set it to false, or set "
                "model.weights"
            )

    @classmethod
    def recipe(cls, data: DataProfile) -> dict[str, dict[str, Any]]:
        """A GPU can afford the model's own size, which is raised only for tiny objects."""
        usual, most = ((640, 640), 4096) if data.gpu else ((512, 640), 2048)
        long_side = data.long_side(usual, most)
        size = None if data.gpu and long_side == 640 else data.image_size(long_side, 32)
        train = {"epochs": 20, "batch": 8} if data.gpu else {"epochs": 3, "batch": 2}
        return {"model": {"image_size": size}, "train": train | {"min_steps": 300}}

    @classmethod
    def named(cls, name: str) -> dict[str, Any] | None:
        path = absolute(name)
        if (path / "config.json").is_file():
            return {"weights": str(path), "name": path.name}
        if path.exists() or path.suffix in FILE_SUFFIXES or not HUB_NAME.fullmatch(name):
            return None
        if path.parent.is_dir():
            raise AldetError(
                f"The folder {path.parent} holds no {path.name}. Correct the path. If {name} is a "
                "hub name, run this from another folder."
            )
        return {"weights": "hub", "name": name}

    def _source(self, folder: Path) -> str | Path:
        """A hub name, or a folder."""
        weights, name = self.settings.weights, self.settings.name
        if weights not in ("hub", "none"):
            return folder / weights
        if weights == "none" and Path(name).is_absolute():
            return Path(name)
        if not HUB_NAME.fullmatch(name):
            raise AldetError(
                f"model.name is {name!r}, and no hub name such as OWNER/MODEL. Correct it, or "
                "give a model's folder as model.weights."
            )
        return name
