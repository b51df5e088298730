"""Dividing a data set into pool, validation and test."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aldet.datasets.classes import class_map, likely_typos, refuse_misspelt
from aldet.datasets.depth import on_one_scale
from aldet.datasets.examine import describe, refuse_repeats, sound
from aldet.datasets.locate import stem
from aldet.datasets.raw import SPLITS, Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.table import tabulate
from aldet.records.errors import AldetError, suggest
from aldet.records.images import Manifest
from aldet.records.labels import Labels
from aldet.records.sections import ClassSet, SplitSettings


@dataclass(frozen=True)
class Splits:
    manifest: Manifest
    labels: dict[str, Labels]  # pool, val and test
    notes: Notes


def make_splits(
    root: Path, class_set: ClassSet, settings: SplitSettings, label_paths: Sequence[str] = ("",)
) -> Splits:
    root = Path(os.path.abspath(root))  # noqa: PTH100 (as the readers spell paths)
    data = read_together([root / path for path in label_paths], [root])
    classes = class_map(class_set, data.frames, data.classes.names)
    if class_set == "data":
        refuse_misspelt(data.classes.used)
        for typo in likely_typos([data.classes]):
            data.notes.assumed[f"class was kept, though {typo}"] = 1
    refuse_repeats(data.frames)
    frames = {k: sound(v, f"the {k} split's") for k, v in divide(data, settings).items()}
    labels = {name: tabulate(split, classes, data.notes) for name, split in frames.items()}
    for name in ("pool", "test"):
        if not labels[name].counted.any():
            raise AldetError(
                f"The {name} split of {root} has no usable box. Check the labels and "
                f"data.classes, or raise split.{name}."
            )
    images = on_one_scale(*(describe(split, root) for split in frames.values()))
    manifest = Manifest(
        classes.names,
        generated=(root / "GENERATED.txt").is_file(),
        unlabelled=[path.relative_to(root).as_posix() for path in data.notes.unlabelled],
        **dict(zip(frames, images, strict=True)),
    )
    return Splits(manifest, labels, data.notes)


def read_together(paths: Sequence[Path], image_folders: Sequence[Path]) -> RawData:
    """Several sets of labels as one. `image_folders` are tried after the usual places."""
    data, *more = (read_labels(path, last=image_folders) for path in paths)
    for other in more:
        data.frames.extend(other.frames)
        data.notes.left_out.update(other.notes.left_out)
        data.notes.assumed.update(other.notes.assumed)
        data.notes.declared.extend(other.notes.declared)
        data.notes.unlabelled.extend(other.notes.unlabelled)
    return data


def divide(data: RawData, settings: SplitSettings) -> dict[str, list[RawFrame]]:
    """The paper's rule: without a labelled test split, the last training frames become one."""
    rng = np.random.default_rng(settings.seed)

    def at_most(count: int | None, frames: list[RawFrame]) -> list[RawFrame]:
        return [frames[i] for i in np.sort(rng.permutation(len(frames))[:count])]

    train, val, test = map(data.split, SPLITS)
    if settings.test_on == "val" and val:
        data.notes.left_out["test images, since split.test_on is val"] += len(test)
        val, test = [], val
    if not test and not settings.draw_test:
        raise AldetError(
            "The data has no labelled test split, and this protocol needs its own. Add it (VOC07's "
            "is the archive VOCtest_06-Nov-2007.tar), or set split.draw_test to true."
        )
    if settings.trainval:
        train, val = train + val, []
    if settings.skip_empty:
        data.notes.left_out["pool images without a box"] += sum(not f.boxes for f in train)
        train = [frame for frame in train if frame.boxes]
    given = len(train) + len(val) + len(test)
    group = _groups(data.frames, settings.group)
    if settings.group:
        data.notes.assumed[f"groups by {settings.group}"] = len(set(group.values()))
    if not test:
        members: dict[object, list[RawFrame]] = {}
        for frame in train:
            members.setdefault(group[id(frame)], []).append(frame)
        waiting = list(members.values())
        if settings.shuffle:
            waiting = [waiting[i] for i in rng.permutation(len(waiting))]
        while waiting and len(test) < settings.test:
            test += reversed(waiting.pop())
        test.reverse()
    # A video that the data's own splits share stays with the split that is judged on.
    tested = {group[id(frame)] for frame in test}
    held_out = tested | {group[id(frame)] for frame in val}
    pool = [frame for frame in train if group[id(frame)] not in held_out]
    val = [frame for frame in val if group[id(frame)] not in tested]
    shared = given - len(pool) - len(val) - len(test)
    data.notes.left_out["images whose split.group is in another split too"] += shared
    if not pool:
        remedy = "set another split.group" if settings.group else "choose a preset for smaller data"
        raise AldetError(
            f"The data has {len(train):,} training images, and split.test = {settings.test} "
            f"leaves none for the pool. Lower split.test, or {remedy}."
        )
    splits = {
        "pool": at_most(settings.pool, pool),
        "test": at_most(settings.test, test),
        "val": at_most(settings.val, val),
    }
    spare = given - shared - sum(map(len, splits.values()))
    data.notes.left_out["images beyond the sizes set under split"] += spare
    return splits


def _groups(frames: list[RawFrame], by: str | None) -> dict[int, object]:
    """By each frame's identity, what it must stay together with."""
    known = ["video", "folder", *{name: 0 for frame in frames for name in frame.attributes}]
    if by and by not in known:
        raise AldetError(f"split.group is {by!r}, which the data lacks. {suggest(by, known)}")

    def group(frame: RawFrame) -> object:
        folder = frame.path and frame.path.parent
        if by in frame.attributes:
            return frame.attributes[by]
        if by == "video":  # drive7_0042.jpg, or BDD100K's RIDE-CLIP.jpg
            name = re.sub(r"(_[a-zA-Z]+)?\.rf\.\w+$", "", stem(frame.name))  # Roboflow's
            name = re.sub(r"[-_][0-9a-f]+$|\d+$", "", name)
            generic = name.lower().strip("_-") in ("", "frame", "img", "image")
            return frame.video or (folder if generic else name)
        return folder if by == "folder" else id(frame)

    return {id(frame): group(frame) for frame in frames}
