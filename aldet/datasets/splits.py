"""Dividing a data set into pool, validation and test."""

import math
import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aldet.datasets.classes import class_map, likely_typos, refuse_misspelt
from aldet.datasets.depth import on_one_scale
from aldet.datasets.examine import describe, refuse_repeats, validated
from aldet.datasets.raw import SPLITS, Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.siblings import by_name, find_siblings, joined, overlaps, plain_names, sharing
from aldet.datasets.table import tabulate
from aldet.records.errors import AldetError, suggest
from aldet.records.images import Manifest
from aldet.records.labels import Labels
from aldet.records.sections import ClassSet, SplitSettings

AUTO = "auto"
LEAST_POOL = 0.25  # of the training images. Splits that leave less without a sibling are redrawn.
GAP = 0.1  # of a clip, left out between its pool and its test stretch
REDRAWN = "images were split anew, since the data's own splits share nearly all their clips"
ONE_CLIP = (
    "test images are the end of the one clip that holds most of the data, after a gap. "
    "They are easier than new footage would be: label more clips"
)

Groups = dict[int, int]  # a number for each frame, by the frame's id()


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
    frames = {k: validated(v, f"the {k} split's") for k, v in divide(data, settings).items()}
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
    group, copies = _groups(data, settings.group)
    if settings.group == AUTO and len(_apart(train, val + test, group)) < LEAST_POOL * len(train):
        data.notes.assumed[REDRAWN] = given
        train, val, test = train + val + test, [], []
    if not test:
        waiting = _members(train, group)
        if settings.shuffle:
            waiting = [waiting[i] for i in rng.permutation(len(waiting))]
        test = _draw(waiting, settings.test)
        # Too few test images are left if one clip holds most of the data.
        if settings.group == AUTO and 2 * len(test) < settings.test < len(train):
            clip = max(waiting, key=len)
            stretch, gap = _stretch(clip, settings.test - len(test), copies)
            data.notes.assumed[ONE_CLIP] = len(stretch)
            test += stretch
            group |= {id(frame): -1 for frame in stretch + gap}  # a clip of their own
    # Siblings that the data's own splits share stay with the split that is judged on.
    val = _apart(val, test, group)
    pool = _apart(train, val + test, group)
    shared = given - len(pool) - len(val) - len(test)
    data.notes.left_out["images with a sibling among the test or validation images"] += shared
    if settings.group and settings.test < len(train) and not (pool and test):
        raise AldetError(
            f"With split.group = {settings.group}, nearly all the images must stay together, so "
            "they cannot make both a pool and a test split. Add other images, or set another "
            "split.group: auto keeps only clips and copies together."
        )
    if not pool or not test:
        raise AldetError(
            f"The data has {len(train):,} training images, and split.test = {settings.test} "
            "leaves none for the pool. Lower split.test, or choose a preset for smaller data."
        )
    splits = {
        "pool": at_most(settings.pool, pool),
        "test": at_most(settings.test, test),
        "val": at_most(settings.val, val),
    }
    spare = given - shared - sum(map(len, splits.values()))
    data.notes.left_out["images beyond the sizes set under split"] += spare
    return splits


def _members(frames: list[RawFrame], group: Groups) -> list[list[RawFrame]]:
    members: dict[int, list[RawFrame]] = {}
    for frame in frames:
        members.setdefault(group[id(frame)], []).append(frame)
    return list(members.values())


def _apart(frames: list[RawFrame], others: list[RawFrame], group: Groups) -> list[RawFrame]:
    """Those that share no group with the others."""
    taken = {group[id(frame)] for frame in others}
    return [frame for frame in frames if group[id(frame)] not in taken]


def _draw(groups: list[list[RawFrame]], count: int) -> list[RawFrame]:
    """The last groups, to reach `count` frames, but none that would halve the pool."""
    most = (sum(map(len, groups)) + count) / 2
    drawn: list[RawFrame] = []
    for members in reversed(groups):
        if len(drawn) < count and len(drawn) + len(members) <= most:
            drawn += reversed(members)
    return drawn[::-1]


def _stretch(
    clip: list[RawFrame], count: int, copies: Groups
) -> tuple[list[RawFrame], list[RawFrame]]:
    """A clip's last frames, and a gap: the frames before them, and any copies of them."""
    clip = [clip[index] for index in by_name(clip)]
    earlier, stretch = clip[:-count], clip[-count:]
    kept = _apart(earlier[: -math.ceil(GAP * len(clip))], stretch, copies)
    in_pool = set(map(id, kept))
    return stretch, [frame for frame in earlier if id(frame) not in in_pool]


def _groups(data: RawData, by: str | None) -> tuple[Groups, Groups]:
    """The groups that stay in one split, and the smaller ones of copies. Both are reported."""
    frames, notes = data.frames, data.notes.assumed
    known = [AUTO, "video", "folder", *{name: 0 for frame in frames for name in frame.attributes}]
    if by and by not in known:
        raise AldetError(f"split.group is {by!r}, which the data lacks. {suggest(by, known)}")
    siblings = find_siblings(frames, look=bool(by))
    notes.update(overlaps(frames, siblings.groups))
    groups = siblings.groups if by else np.arange(len(frames))
    if by and by != AUTO:
        named = zip(frames, plain_names(frames), strict=True)
        asked = sharing(_named_group(frame, name, by) for frame, name in named)
        groups = joined(len(frames), sharing(groups.tolist()), asked)
        notes[f"groups by {by}"] = len(set(groups))
    for kind, count in siblings.found.items():
        kept = (
            "stay in one split with their siblings"
            if by
            else "may be split up, as split.group is null"
        )
        notes[f"images {kept}: {kind}"] = count
    return (
        dict(zip(map(id, frames), groups.tolist(), strict=True)),
        dict(zip(map(id, frames), siblings.copies.tolist(), strict=True)),
    )


def _named_group(frame: RawFrame, name: str, by: str) -> Hashable:
    folder = frame.path and frame.path.parent
    if by in frame.attributes:
        return frame.attributes[by]
    if by == "video":  # drive7_0042.jpg, or BDD100K's RIDE-CLIP.jpg
        name = re.sub(r"[-_][0-9a-f]+$|\d+$", "", name)
        generic = name.lower().strip("_-") in ("", "frame", "img", "image")
        return frame.video or (folder if generic else name)
    return folder if by == "folder" else None
