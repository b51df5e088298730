"""What a detector is asked to learn from. Nothing here imports torch."""

from dataclasses import dataclass, field
from typing import Any

from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.runtime.digests import digest
from aldet.runtime.scratch import Scratch


@dataclass
class History:
    """What training reports beside the model. A detector may leave it empty."""

    losses: list[float] = field(default_factory=list)  # of each step
    seconds: float = 0  # with those of interrupted attempts
    device: str = ""  # with its precision


@dataclass(frozen=True)
class TrainingJob:
    """`labels.targets(n)` has the boxes of `images.images[n]`. There may be no image at all."""

    images: ImageSet
    labels: Labels
    settings: Any  # the train section, as the detector's `Train`
    seed: int = 0  # of the order and the augmentation
    init_seed: int = 0  # of the layers that have no pretrained weights
    epoch_size: int | None = None  # train for as long as on this many images
    scratch: Scratch = field(default_factory=Scratch)
    history: History = field(default_factory=History)

    @property
    def identity(self) -> str:
        labels = self.labels
        columns = labels.image, labels.boxes, labels.classes, labels.counted
        recipe = repr([labels.class_names, self.settings, self.epoch_size, self.seed])
        return digest(self.images.identity, recipe, *(each.tobytes() for each in columns))
