"""The labels to audit: one labelling of each image, of all splits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.datasets.classes import ClassList, class_map
from aldet.datasets.examine import Fault, examine, validated
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData
from aldet.datasets.table import tabulate
from aldet.export.merging import merged_classes, merged_items
from aldet.export.rounds import find_batches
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
    paths: Sequence[Path],
    image_folders: list[Path],
    renamed: Mapping[str, str],
    out: Path,
    decode: bool,
    notes: Notes,
) -> Labelled:
    """Without `decode`, the images of a single set of labels are not checked for damage."""
    batches = find_batches(out, paths, None)
    rounds = read_rounds(paths, image_folders, batches, out, notes)  # the empty `out` is no pool
    rounds, classes = merged_classes(rounds, [*batches.values()], renamed, notes)
    if len(rounds) > 1:
        frames = [item.frame for item in merged_items(rounds, {}, notes)]
    else:
        frames = validated(rounds[0].frames, "the labelled") if decode else _sized(rounds[0].frames)
    labels = tabulate(frames, class_map("data", frames, classes.names), notes)
    if not labels.counted.any():
        raise AldetError("The labels hold no usable box to audit. `aldet inspect` says why.")
    files = [str(frame.path) for frame in frames]
    root = Path(os.path.commonpath({os.path.dirname(file) for file in files}))  # noqa: PTH120
    start = len(os.path.join(root, ""))  # noqa: PTH118 (slicing is ten times faster)
    names = [file[start:].replace(os.sep, "/") for file in files]
    return Labelled(rounds, classes, frames, root, replace(labels, ids=names))


def _sized(frames: list[RawFrame]) -> list[RawFrame]:
    """An image is opened only if its labels do not state its size."""
    unsure = [frame for frame in frames if not (frame.path and frame.size)]
    checked = examine(unsure, decode=False)
    validated([each.frame for each in checked if isinstance(each, Fault)], "the labelled")
    sizes = {each.path: each.size for each in checked if isinstance(each, RawFrame)}
    return [frame.sized(size) for frame in frames if (size := frame.size or sizes[frame.path])]
