"""What a detector is asked to learn from. Nothing here imports torch."""

import heapq
from dataclasses import dataclass, field, replace
from pathlib import Path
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
    unlabelled: ImageSet = field(default_factory=lambda: ImageSet(Path(), []))  # for pseudo-labels

    def offering(self, pool: ImageSet) -> TrainingJob:
        """With as many of the pool's images as train.pseudo_labels asks for, if there is that key.

        They are drawn by digest, so that each round takes much the same ones.
        """
        count = getattr(self.settings, "pseudo_labels", 0)
        drawn = heapq.nsmallest(count, pool.images, key=lambda image: digest(image.digest))
        # In the pool's order, so that a video is read forwards.
        ids = {image.id for image in drawn}
        return replace(self, unlabelled=pool.only([name for name in pool.ids if name in ids]))

    @property
    def identity(self) -> str:
        labels = self.labels
        columns = labels.image, labels.boxes, labels.classes, labels.counted
        recipe = repr([labels.class_names, self.settings, self.epoch_size, self.seed])
        images = self.images.identity, self.unlabelled.identity
        return digest(*images, recipe, *(each.tobytes() for each in columns))
