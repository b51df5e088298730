"""The labels paid for so far, from one file or several rounds' exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aldet.datasets.classes import class_map
from aldet.datasets.examine import describe, refuse_repeats, sound
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.table import tabulate
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.records.labels import Labels


@dataclass(frozen=True)
class TrainingSet:
    frames: list[RawFrame]
    images: ImageSet
    labels: Labels


def read_rounds(paths: Sequence[Path], image_folders: list[Path], notes: Notes) -> list[RawData]:
    rounds = [read_labels(path, image_folders) for path in paths]
    for data in rounds:
        refuse_repeats(data.frames)
        notes.left_out.update(data.notes.left_out)
        notes.assumed.update(data.notes.assumed)
    del notes.left_out["images that the labels omit"]  # they are the pool, as a rule
    return rounds


def training_set(rounds: list[RawData], notes: Notes) -> TrainingSet:
    """Validation and test splits stay held out. Of two labellings of an image, the later counts."""
    frames = [frame for data in rounds for frame in data.split("train") or data.frames]
    everything = sum(len(data.frames) for data in rounds)
    notes.left_out["validation and test images, from training"] += everything - len(frames)
    frames = sound(frames, "the labelled")
    root = Path(Path.cwd().anchor)
    digests = [image.digest for image in describe(frames, root)]
    latest = list(dict(zip(digests, frames, strict=True)).values())
    notes.left_out["earlier labels of images that were labelled again"] += len(frames) - len(latest)
    classes = class_map("data", latest)
    spellings: dict[str, str] = {}
    for name in classes.names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise AldetError(
                f"The labels have both {other!r} and {name!r}. Spell the class one way."
            )
    labels = tabulate(latest, classes, notes)
    if not labels.counted.any():
        raise AldetError("The labels hold no usable box to train on. `aldet inspect` says why.")
    return TrainingSet(latest, ImageSet(root, describe(latest, root)), labels)
