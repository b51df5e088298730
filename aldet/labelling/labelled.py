"""The labels paid for so far, from one file or several rounds' exports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.datasets.classes import class_map, refuse_misspelt
from aldet.datasets.examine import describe, refuse_repeats, sound
from aldet.datasets.locate import IMAGE_SUFFIXES, FileIndex, files_in, same_file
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


def read_rounds(
    paths: Sequence[Path], image_folders: list[Path], batches: list[Path], pool: Path, notes: Notes
) -> list[RawData]:
    copies = [batch / "images" for batch in batches]
    rounds = [
        _of_batch(read_labels(p, image_folders, [pool, *copies]), copies, pool) for p in paths
    ]
    for data in rounds:
        refuse_repeats(data.frames)
        notes.left_out.update(data.notes.left_out)
        notes.assumed.update(data.notes.assumed)
        lost = sum(frame.path is None for frame in data.frames)
        notes.assumed["labelled images were not found: give --image-folder"] += lost
    del notes.left_out["images that the labels omit"]  # they are the pool, as a rule
    return rounds


def _of_batch(data: RawData, copies: list[Path], pool: Path) -> RawData:
    """Labels that name only images of one batch are its export, whatever the pool holds now."""
    source = data.frames[0].source
    if data.frames[0].digests or any(source.is_relative_to(each.parent) for each in copies):
        return data  # there is no doubt about its images
    found, readings = [frame.path for frame in data.frames], []
    elsewhere = all(path and not any(map(path.is_relative_to, [pool, *copies])) for path in found)
    for folder in copies:
        if elsewhere and source.stat().st_mtime < folder.stat().st_mtime:
            continue  # labels with images of their own, from before this batch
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
                    "batch's folder, or else give the labels' images other names."
                )
    frames = [replace(f, path=path) for f, path in zip(data.frames, readings[0], strict=True)]
    return replace(data, frames=frames)


def training_frames(rounds: list[RawData]) -> list[RawFrame]:
    """Validation and test splits stay held out."""
    return [frame for data in rounds for frame in data.split("train") or data.frames]


def training_set(rounds: list[RawData], notes: Notes) -> TrainingSet:
    """Of two labellings of an image, the later counts."""
    frames = training_frames(rounds)
    everything = sum(len(data.frames) for data in rounds)
    notes.left_out["validation and test images, from training"] += everything - len(frames)
    frames = sound(frames, "the labelled")
    root = Path(Path.cwd().anchor)
    pairs = zip(frames, describe(frames, root), strict=True)
    by_content = {image.digest: (frame, image) for frame, image in pairs}
    latest, images = map(list, zip(*by_content.values(), strict=True))
    notes.left_out["earlier labels of images that were labelled again"] += len(frames) - len(latest)
    classes = class_map("data", latest)
    refuse_misspelt(classes.names)
    labels = tabulate(latest, classes, notes)
    if not labels.counted.any():
        raise AldetError("The labels hold no usable box to train on. `aldet inspect` says why.")
    return TrainingSet(latest, ImageSet(root, images), labels)
