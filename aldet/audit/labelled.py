"""The labels to audit: one labelling of each image, of all splits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.datasets.classes import ClassList, class_map, refuse_misspelt
from aldet.datasets.examine import validated
from aldet.datasets.pixels import file_digest
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, declared_classes
from aldet.datasets.table import tabulate
from aldet.labelling.folder import earlier_batches
from aldet.labelling.labelled import read_rounds
from aldet.records.errors import AldetError
from aldet.records.labels import Labels


@dataclass(frozen=True)
class Labelled:
    rounds: list[RawData]  # as they were read
    classes: ClassList
    frames: list[RawFrame]  # each with its image and size, and its boxes in pixels
    root: Path  # the folder that holds all the images
    labels: Labels  # whose `ids` are the images' paths within it


def read_labelled(
    paths: Sequence[Path], image_folders: list[Path], out: Path, decode: bool, notes: Notes
) -> Labelled:
    """Without `decode`, an image is opened only if its labels do not state its size."""
    rounds = read_rounds(paths, image_folders, earlier_batches(out, None, Notes()), out, notes)
    frames = [frame for data in rounds for frame in data.frames]
    unsure = [f for f in frames if decode or f.fractions or not (f.path and f.size)]
    checked = dict(zip(map(id, unsure), validated(unsure, "the labelled"), strict=True))
    latest = _latest(rounds) if len(rounds) > 1 else frames
    notes.left_out["earlier labels of images that were labelled again"] += len(frames) - len(latest)
    frames = [checked.get(id(frame), frame) for frame in latest]

    classes = declared_classes(rounds)
    refuse_misspelt(classes.used)
    labels = tabulate(frames, class_map("data", frames, classes.names), notes)
    if not labels.counted.any():
        raise AldetError("The labels hold no usable box to audit. `aldet inspect` says why.")
    files = [str(frame.path) for frame in frames]
    root = Path(os.path.commonpath({os.path.dirname(file) for file in files}))  # noqa: PTH120
    start = len(os.path.join(root, ""))  # noqa: PTH118 (slicing is ten times faster)
    names = [file[start:].replace(os.sep, "/") for file in files]
    return Labelled(rounds, classes, frames, root, replace(labels, ids=names))


def _latest(rounds: list[RawData]) -> list[RawFrame]:
    """A later file replaces an earlier one's labels of the same picture, wherever it lies."""
    kept: dict[str, list[RawFrame]] = {}
    for data in rounds:
        own: dict[str, list[RawFrame]] = {}
        for frame in data.frames:
            assert frame.path
            own.setdefault((*frame.digests, file_digest(frame.path))[0], []).append(frame)
        kept |= own
    return [frame for copies in kept.values() for frame in copies]
