"""All that a study or a labelling round asks of a detector: fit, load, and give evidence.

A family's class must import without torch, since every command reads its settings. Its methods
import what they need.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Protocol

from aldet.detectors.sizing import DataProfile
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Evidence, Need, Request
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings, TrainSettings
from aldet.training.job import TrainingJob


class Predictor(Protocol):
    def evidence(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        """Each image's, in order, with boxes in the image's own pixels."""
        ...


class OwnModelSettings(ModelSettings, extra="allow"):
    """For a detector that declares no settings: any key of the section becomes an attribute."""


class OwnTrainSettings(TrainSettings, extra="allow"):
    """Likewise."""


class Detector:
    """A family of detectors. Only `fit` and `load` have to be written."""

    Model: ClassVar[type[ModelSettings]] = OwnModelSettings  # params.yaml's model section
    Train: ClassVar[type[TrainSettings]] = OwnTrainSettings  # and its train section
    gives: ClassVar[Need] = Need.DETECTIONS
    dropout_in_one_pass: ClassVar[bool] = False  # for the utilities that read a single sample

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def fit(self, start: Checkpoint, job: TrainingJob) -> Checkpoint:
        """Learn `job.labels.class_names`, starting from what `pretrained` gave."""
        raise NotImplementedError

    def load(self, checkpoint: Checkpoint) -> Predictor:
        raise NotImplementedError

    def pretrained(self, folder: Path) -> Checkpoint:
        """The starting weights. A file that `settings.weights` names lies in `folder`.

        If they are a whole detector, they name its classes, and `load` takes them as they are.
        """
        return Checkpoint()

    @property
    def batch_size(self) -> int:
        """The images that its predictor takes together. Work is saved and shared in such units."""
        return 1

    def device(self) -> str:
        """What it computes on and in, if it has a precision. Runs must share it to be compared."""
        if not (precision := getattr(self.settings, "precision", None)):
            return ""
        from aldet.runtime.device import describe_device  # it imports torch

        return describe_device(precision)

    def lacks(self, needs: Need, weights: Checkpoint | Path) -> Need:
        """What it cannot give with a stored model, or with the starting weights in a folder.

        For a family in which some models give less than `gives`.
        """
        return needs & ~self.gives

    def estimate(self, start: Checkpoint, job: TrainingJob, pool: ImageSet) -> float | None:
        """The seconds that training and one pass over the pool will take, if it can tell."""
        return None

    def validate(self, train: Any) -> None:
        """Raise ValueError if the train section cannot work with these settings."""

    @classmethod
    def recipe(cls, data: DataProfile) -> dict[str, dict[str, Any]]:
        """The keys of the model and train sections that suit this data and machine."""
        return {}

    @classmethod
    def named(cls, name: str) -> dict[str, Any] | None:
        """The model section for a hub name, file or folder that a user gave, if it is one's own."""
        return None
