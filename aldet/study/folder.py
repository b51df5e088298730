"""A study on disk: its settings, where each step's files lie, and the small ones' records."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aldet.records.files import load
from aldet.records.images import Image, ImageSet, Manifest
from aldet.records.results import Evaluation, Histograms
from aldet.records.sections import ModelSettings
from aldet.study.settings import Settings, cycle_name, load_settings


@dataclass(frozen=True)
class Design:
    changes: dict[str, Any]  # what the strategy sets in the model section


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float]  # of each image still in the pool; none once the run has ended
    seconds: float


@dataclass(frozen=True)
class Selection:
    """It names no strategy and no time: runs that choose alike then share what follows."""

    earlier: list[str]
    batch: list[str]  # best first; empty once the run has ended
    tied_share: float

    @property
    def labelled(self) -> list[str]:
        return [*self.earlier, *self.batch]


@dataclass(frozen=True)
class Training:
    losses: list[float]  # of each step
    seconds: float
    parameters: int = 0


@dataclass(frozen=True)
class Metrics:
    images: int
    boxes: int
    histograms: Histograms
    evaluation: Evaluation | None  # None once the run has ended
    seconds: float
    forward_seconds: float = 0  # from an image's file to its detections


@dataclass(frozen=True)
class Stop:
    """All that the next cycle learns from an evaluation."""

    reason: str | None


@dataclass(frozen=True)
class Study:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, root: Path = Path()) -> "Study":
        return cls(root, load_settings(root / "params.yaml"))

    @property
    def data(self) -> Path:
        return self.root / self.settings.data.path

    def built(self, name: str) -> Path:
        return self.root / "data" / name

    def labels_file(self, split: str) -> Path:
        return self.built(f"labels/{split}.npz")

    def scores_file(self, cycle: int) -> Path:
        return self.built(f"scores/{cycle_name(cycle)}.json")

    def selection_file(self, cycle: int) -> Path:
        return self.built(f"selected/{cycle_name(cycle)}.json")

    def model_file(self, cycle: int) -> Path:
        return self.built(f"models/{cycle_name(cycle)}/model.safetensors")

    def training_file(self, cycle: int) -> Path:
        return self.model_file(cycle).with_name("training.json")

    def predictions_file(self, cycle: int) -> Path:
        return self.built(f"predictions/{cycle_name(cycle)}.npz")

    def stop_file(self, cycle: int) -> Path:
        return self.built(f"stop/{cycle_name(cycle)}.json")

    def metrics_file(self, cycle: int) -> Path:
        return self.root / "metrics" / "cycles" / f"{cycle_name(cycle)}.json"

    @cached_property
    def manifest(self) -> Manifest:
        return load(self.built("manifest.json"), Manifest)

    def design(self) -> ModelSettings:
        """The model to train. Strategies that train alike store the same bytes, and share it."""
        return self.settings.model.model_copy(
            update=load(self.built("design.json"), Design).changes
        )

    def batch_size(self, labelled: int) -> int:
        acquire, most = self.settings.acquire, self.settings.stop.images
        size = acquire.batch if labelled else acquire.first
        return min(size, most - labelled) if most else size

    def images(self, split: str) -> ImageSet:
        images: list[Image] = getattr(self.manifest, split)
        return ImageSet(self.data, images)

    def selection(self, cycle: int) -> Selection:
        return load(self.selection_file(cycle), Selection)

    def last_cycle(self) -> int:
        """The last that trained a model. Files of cycles that are no longer listed may remain."""
        return max(n for n in range(len(self.settings.cycles) + 1) if self.selection(n).batch)

    def seed(self, cycle: int, purpose: str) -> int:
        """Independent streams, so that no step's draws move another's."""
        entropy = [self.settings.seed, cycle, zlib.crc32(purpose.encode())]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def say(cycle: int, message: str) -> None:
    print(f"{cycle_name(cycle)}  {message}", flush=True)
