"""A study on disk: its settings, where each step's files lie, and the small ones' records."""

import os
import re
import zlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aldet.records.files import load, remove
from aldet.records.images import Image, ImageSet, Manifest, Split
from aldet.records.labels import Labels
from aldet.records.results import Evaluation
from aldet.records.sections import ModelSettings
from aldet.runtime.locks import exclusive
from aldet.runtime.scratch import Scratch
from aldet.study.pin import check_version, load_study_plugins
from aldet.study.settings import Settings, cycle_name, load_settings

OWN = ".aldet"  # what neither git nor DVC keeps, and what can always be made again
BUILD = "aldet-build"  # the stages' outputs, which DVC deletes and restores at will
GENERATED = Path(BUILD, "generated")


@dataclass(frozen=True)
class ModelOverrides:
    changes: dict[str, Any]  # what the strategy sets in the model section


@dataclass(frozen=True)
class Scores:
    scores: dict[str, float]  # of the images left in the pool, unless a selector orders them
    seconds: float


@dataclass(frozen=True)
class Offer:
    images: list[str]  # best first
    scores: list[float]
    seconds: float = 0  # that the strategy's selector took


@dataclass(frozen=True)
class Selection:
    """It names no strategy and no time: runs that choose alike then share what follows."""

    earlier: list[str]
    batch: list[str]  # best first; empty once the run has ended
    tied_share: float

    @property
    def labelled(self) -> list[str]:
        return [*self.earlier, *self.batch]


class Labelled(msgspec.Struct, frozen=True):
    """All that training learns of the pool, beside these images' labels."""

    images: list[Image]
    added: int  # in this cycle; none once the run has ended
    spent: float  # so far, in the budget's unit
    epoch_size: int = msgspec.field(name="effort")  # the typical images that cost as much
    last: str | None = None  # why nothing more can be labelled


@dataclass(frozen=True)
class Training:
    losses: list[float]  # of each step
    seconds: float
    parameters: int = 0
    device: str = ""


@dataclass(frozen=True)
class Metrics:
    images: int
    boxes: int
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
    def open(cls, root: Path = Path()) -> Study:
        check_version(root)
        load_study_plugins(root)
        return cls(root, load_settings(root / "params.yaml"))

    @property
    def data(self) -> Path:
        return self.root / self.settings.data.path

    def built(self, name: str) -> Path:
        return self.root / BUILD / name

    def labels_file(self, split: str) -> Path:
        return self.built(f"labels/{split}.npz")

    def scores_file(self, cycle: int) -> Path:
        return self.built(f"scores/{cycle_name(cycle)}.json")

    def values_file(self, cycle: int) -> Path:
        return self.scores_file(cycle).with_suffix(".npz")

    def offer_file(self, cycle: int) -> Path:
        return self.built(f"offered/{cycle_name(cycle)}.json")

    def labelled_folder(self, cycle: int) -> Path:
        return self.built(f"labelled/{cycle_name(cycle)}")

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

    def model_settings(self) -> ModelSettings:
        """The model to train. Strategies that train alike store the same bytes, and share it."""
        return self.settings.model.model_copy(
            update=load(self.built("design.json"), ModelOverrides).changes
        )

    def split(self, name: str) -> Split:
        return load(self.built(f"images/{name}.json"), Split)

    def images(self, split: str) -> ImageSet:
        return ImageSet(self.data, self.split(split).images)

    def selection(self, cycle: int) -> Selection:
        return load(self.selection_file(cycle), Selection)

    def labelled(self, cycle: int) -> Labelled:
        return load(self.labelled_folder(cycle) / "images.json", Labelled)

    def labels(self, cycle: int) -> Labels:
        return Labels.load(self.labelled_folder(cycle) / "labels.npz")

    def last_cycle(self) -> int:
        """The last that trained a model. Files of cycles that are no longer listed may remain."""
        return max(n for n in range(len(self.settings.cycles) + 1) if self.selection(n).batch)

    def seed(self, cycle: int, purpose: str) -> int:
        """Independent streams, so that no step's draws move another's."""
        entropy = [self.settings.seed, cycle, zlib.crc32(purpose.encode())]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def locked(self) -> AbstractContextManager[None]:
        return exclusive(self.root / OWN / "lock", "Another run is at work in this folder.")

    def scratch(self, step: str, cycle: int) -> Scratch:
        return Scratch(self._scratch_folder(step, cycle), self.settings.train.processes)

    def clear_other_scratch(self, step: str, cycle: int) -> None:
        """A step's state stays until the next one starts: by then DVC has recorded its outputs."""
        own = self._scratch_folder(step, cycle)
        for other in set(own.parent.glob("*")) - {own}:
            if re.fullmatch(r"[a-z_]+-c\d{2,}", other.name):
                remove(other)

    def _scratch_folder(self, step: str, cycle: int) -> Path:
        return self.root / OWN / "unfinished" / f"{step}-{cycle_name(cycle)}"


def original(root: Path) -> Path:
    """The user's own study, also while a queued or temporary experiment runs in a copy."""
    return Path(os.environ.get("DVC_ROOT", root))


def say(cycle: int, message: str) -> None:
    print(f"{cycle_name(cycle)}  {message}", flush=True)
