"""The labels paid for so far, from one file or several rounds' exports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from aldet.acquisition.rounds import Truth
from aldet.datasets.classes import class_map, refuse_misspelt
from aldet.datasets.examine import describe, refuse_repeats, validated
from aldet.datasets.locate import IMAGE_SUFFIXES, FileIndex, files_in, same_file
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.table import tabulate
from aldet.labelling.batch import Batch
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.runtime.digests import digest


@dataclass(frozen=True)
class TrainingSet:
    images: ImageSet
    labels: Labels

    @classmethod
    def empty(cls) -> TrainingSet:
        return cls(ImageSet(Path(), []), Labels.empty([]))


def read_rounds(
    paths: Sequence[Path],
    image_folders: list[Path],
    batches: dict[Path, Batch],
    pool: Path,
    notes: Notes,
) -> list[RawData]:
    copies = [folder / "images" for folder in batches]
    rounds = [read_labels(path, image_folders, [pool, *copies]) for path in paths]
    uses = Counter(frame.path for data in rounds for frame in data.frames)

    def in_image_folder(frame: RawFrame) -> bool:
        """--image-folder is for all the labels, so it settles nothing where two claim one image."""
        path = frame.path
        return bool(path and uses[path] == 1 and any(map(path.is_relative_to, image_folders)))

    rounds = [
        data if all(map(in_image_folder, data.frames)) else _of_batch(data, batches, pool)
        for data in rounds
    ]
    for data in rounds:
        refuse_repeats(data.frames)
        notes.left_out.update(data.notes.left_out)
        notes.assumed.update(data.notes.assumed)
        lost = sum(frame.path is None for frame in data.frames)
        notes.assumed["labelled images were not found: give --image-folder"] += lost
    del notes.left_out["images that the labels omit"]  # they are the pool, as a rule
    return rounds


def labels_digest(data: RawData) -> str:
    """The same wherever and whenever the labels were saved."""
    frames = [(frame.name, [box.corners for box in frame.boxes]) for frame in data.frames]
    return digest(msgspec.msgpack.encode(frames, enc_hook=float))


def _of_batch(data: RawData, batches: dict[Path, Batch], pool: Path) -> RawData:
    """Labels that name only images of one batch are its export, whatever the pool holds now."""
    source, copies = data.frames[0].source, [folder / "images" for folder in batches]
    if data.frames[0].digests or any(map(source.is_relative_to, batches)):
        return data  # there is no doubt about its images
    found = [frame.path for frame in data.frames]
    readings = []  # each is a list of the images that the frames could mean
    elsewhere = all(path and not any(map(path.is_relative_to, [pool, *copies])) for path in found)
    own_digest = labels_digest(data)
    for folder, batch in zip(copies, batches.values(), strict=True):
        if own_digest in batch.labels:
            continue  # the batch started from these labels, so they are not its export
        index = FileIndex(files_in(folder, IMAGE_SUFFIXES))
        if all(index.namesakes(frame.name) for frame in data.frames):
            readings.append([index.find(frame.name) for frame in data.frames])
    if not readings:
        return data
    if elsewhere:
        readings.append(found)
    for other in readings[1:]:
        for a, b in zip(readings[0], other, strict=True):
            if a and b and not same_file(a, b):
                raise AldetError(
                    f"{source} could be about {a} or {b}. Move an export into its "
                    "batch's folder, or give the folder of its images as --image-folder."
                )
    frames = [replace(f, path=path) for f, path in zip(data.frames, readings[0], strict=True)]
    return replace(data, frames=frames)


def training_frames(rounds: list[RawData]) -> list[RawFrame]:
    """Validation and test splits stay held out.

    A file that is all of one such split counts for training only if no other is named for that.
    """
    frames = [frame for data in rounds for frame in data.frames]
    if any(frame.split == "train" for frame in frames):
        return [frame for frame in frames if frame.split in (None, "train")]
    return [frame for data in rounds for frame in data.split("train")]


def counted_boxes(rounds: list[RawData], classes: list[str]) -> list[Truth]:
    """The boxes that training would see in each image, found without opening any."""
    number = {name: index for index, name in enumerate(classes)}
    latest = {frame.path or (frame.source, frame.name): frame for frame in training_frames(rounds)}
    labels = []
    for frame in latest.values():
        known = (box for box in frame.boxes if box.category in number and box.has_area)
        boxes = [box for box in known if not (box.crowd or box.difficult)]
        corners = np.array([box.corners for box in boxes]).reshape(-1, 4)
        labels.append((corners, np.array([number[box.category] for box in boxes], int)))
    return labels


def training_set(rounds: list[RawData], declared: list[str], notes: Notes) -> TrainingSet:
    """Of two labellings of an image, the later counts."""
    frames = training_frames(rounds)
    if not frames:
        raise AldetError("The labels hold only validation and test images. Add some to train on.")
    frames = validated(frames, "the labelled")
    root = Path(Path.cwd().anchor)
    pairs = zip(frames, describe(frames, root), strict=True)
    by_content = {image.digest: (frame, image) for frame, image in pairs}
    latest, images = map(list, zip(*by_content.values(), strict=True))
    notes.left_out["earlier labels of images that were labelled again"] += len(frames) - len(latest)
    classes = class_map("data", latest, declared)
    refuse_misspelt(sorted({box.category for frame in latest for box in frame.boxes}))
    labels = tabulate(latest, classes, notes)
    if not labels.counted.any():
        raise AldetError("The labels hold no usable box to train on. `aldet inspect` says why.")
    return TrainingSet(ImageSet(root, images), labels)
