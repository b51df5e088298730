"""Siblings: frames of one clip, copies of one photo and identical files. Splits keep them together.

What the export states counts by itself. A guess from names needs the pictures to agree.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import sparse

from aldet.datasets import likeness
from aldet.datasets.frames import moment_named
from aldet.datasets.locate import IMAGE_FOLDERS, RIDE, ROBOFLOW, stem, without_upload_prefix
from aldet.datasets.pixels import file_digest
from aldet.datasets.raw import RawFrame, split_named
from aldet.records.boxes import Ints

NEIGHBOURS = 3  # by name. More than one, so that a passing lorry does not cut a clip in two.
SHORTEST_SERIES = 4
AUGMENTED = re.compile(
    r"(^|[-_ ]+)(aug(ment(ed)?)?|[hv]?flip(ped)?(_?(h|v|lr|ud))?|mirror(ed)?|rot(ated?)?|copy"
    r"|blur(red)?|noisy?e?|bright(ness)?|orig(inal)?|cropped|zoomed|sheared|shifted)"
    r"([-_]?\d+)?(?=$|[-_ ])",
    re.IGNORECASE,
)
CAMERA = re.compile(r"_?(img|dsc[fn]?|dji|pxl|gopr|p)_?", re.IGNORECASE)  # a series of photos

Pairs = Ints  # (P, 2) indices of frames
Name = tuple[str, str]  # an image's folder and its plain name


@dataclass(frozen=True)
class Siblings:
    """For each frame, a number that it shares with its siblings."""

    copies: Ints  # with its copies alone
    groups: Ints  # with those, and with the other frames of its clip
    found: Counter[str]  # how many frames have a sibling of each kind


def find_siblings(frames: Sequence[RawFrame], look: bool = True) -> Siblings:
    """Without `look`, no image is decoded, and clips are only those that the export states."""
    copies = {
        "identical files": sharing(_contents(frames)),
        "augmented copies, by their names": sharing(_originals(frames)),
    }
    clips = {"frames of clips that the labels name": sharing(map(_stated_clip, frames))}
    if look:
        order = [i for i in by_name(frames) if frames[i].path]
        pictures = likeness.thumbnails([frames[i].path or Path() for i in order])
        index = np.array(order, int)
        copies["nearly identical pictures"] = index[likeness.copies(pictures)]
        in_clips = _clips([frames[i] for i in order], pictures)
        clips["frames of clips or bursts, by their names and likeness"] = index[in_clips]
    found, known = Counter[str](), np.zeros(0, int)
    for kind, pairs in (copies | clips).items():  # each frame counts under its first kind
        found[kind] = len(np.setdiff1d(pairs, known))
        known = np.union1d(known, pairs)
    return Siblings(
        joined(len(frames), *copies.values()),
        joined(len(frames), *copies.values(), *clips.values()),
        +found,
    )


def overlaps(frames: Sequence[RawFrame], groups: Ints) -> Counter[str]:
    """For each two of the data's own splits, the images of the later with a sibling in both."""
    by_split = defaultdict(list)
    for frame, group in zip(frames, groups.tolist(), strict=True):
        by_split[frame.split or "train"].append(group)
    return +Counter(
        {
            f"{later} images have a copy, or a frame of the same clip, in {earlier}": int(
                np.isin(by_split[later], by_split[earlier]).sum()
            )
            for earlier, later in combinations(("train", "val", "test"), 2)
        }
    )


def split_overlaps(frames: Sequence[RawFrame], look: bool) -> Counter[str]:
    """`overlaps`, for data that may have no splits of its own."""
    if len({frame.split for frame in frames}) < 2:
        return Counter()
    return overlaps(frames, find_siblings(frames, look).groups)


def sharing(keys: Iterable[Hashable]) -> Pairs:
    """Pairs that join all frames with one key. None is no key."""
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(key, i), i) for i, key in enumerate(keys) if key is not None]
    return np.array([(a, b) for a, b in pairs if a != b], int).reshape(-1, 2)


def joined(count: int, *pairs: Pairs) -> Ints:
    """A number for each frame, which is the same for all that a chain of pairs connects."""
    a, b = np.concatenate(pairs).T
    graph = sparse.coo_array((np.ones(len(a), bool), (a, b)), shape=(count, count))
    groups: Ints = sparse.csgraph.connected_components(graph, directed=False)[1]
    return groups


def by_name(frames: Sequence[RawFrame]) -> list[int]:
    """Indices in the order of folders and names, with frame_9 before frame_10."""
    names = [
        re.sub(r"\d+", lambda digits: digits[0].zfill(20), f"{_folder(frame)}\0{name}")
        for frame, name in zip(frames, plain_names(frames), strict=True)
    ]
    return sorted(range(len(frames)), key=names.__getitem__)


def plain_names(frames: Sequence[RawFrame]) -> list[str]:
    """Without folders, extensions, and what Roboflow and Label Studio add.

    Each upload gets its own prefix. One that several names share is part of those names.
    """
    names = [ROBOFLOW.sub("", _stem(frame)) for frame in frames]
    starts = Counter(name[:8] for name in set(names))
    return [without_upload_prefix(name) if starts[name[:8]] == 1 else name for name in names]


def _stem(frame: RawFrame) -> str:
    return stem(frame.path.name if frame.path else frame.name)


def _folder(frame: RawFrame) -> str:
    return _place(frame.path.parent) if frame.path else ""


@cache
def _place(folder: Path) -> str:
    """train/, test/images/ and augmented/ are one place, since siblings may lie in each."""
    parts = (AUGMENTED.sub("", part) for part in folder.parts)
    return "/".join(p for p in parts if p and not split_named(p) and p.lower() not in IMAGE_FOLDERS)


def _contents(frames: Sequence[RawFrame]) -> list[str | None]:
    """Digests. Only files that begin alike and are of one size need be read whole."""
    starts: dict[tuple[int, int], list[tuple[int, Path]]] = defaultdict(list)
    for index, frame in enumerate(frames):
        if frame.path:
            with suppress(OSError), frame.path.open("rb") as file:
                starts[hash(file.read(4096)), file.seek(0, 2)].append((index, frame.path))
    digests = {i: file_digest(path) for same in starts.values() if same[1:] for i, path in same}
    return [digests.get(index) for index in range(len(frames))]


def _originals(frames: Sequence[RawFrame]) -> list[Name | None]:
    """The photo that each is made from: a12 for a12_jpg.rf.HASH, a12_flip and aug_3_a12."""
    names = list(zip(map(_folder, frames), plain_names(frames), strict=True))
    existing = set(names)
    made = [
        _made_from(name, existing) or (name if ROBOFLOW.search(_stem(frame)) else None)
        for frame, name in zip(frames, names, strict=True)
    ]
    originals = set(made)
    return [name if name in originals and not m else m for name, m in zip(names, made, strict=True)]


def _made_from(image: Name, existing: set[Name]) -> Name | None:
    folder, name = image
    bare = AUGMENTED.sub("", name).strip("-_ ")
    # Whatever the word, a12_contrast is made from a12 if there is such an image.
    for word in re.finditer("[-_ ][A-Za-z]", bare):
        start = bare[: word.start()]
        if _has_number(start) and (folder, start) in existing:
            return folder, start
    # The 2 of leaf_rot_2 may just as well count photos of rotten leaves.
    if bare != name and (_has_number(bare) or (folder, bare) in existing):
        return folder, bare
    return None


def _has_number(name: str) -> bool:
    return any(map(str.isdecimal, name))


def _stated_clip(frame: RawFrame) -> str | None:
    if moment := moment_named(frame.name):  # a frame that a round took from a video
        return moment[0]
    ride = RIDE.fullmatch(without_upload_prefix(ROBOFLOW.sub("", _stem(frame))))
    return ride[1] if ride else frame.video


def _clips(frames: list[RawFrame], pictures: likeness.Thumbnails) -> Pairs:
    """Of frames in the order of their names."""
    unstated = np.array([not _stated_clip(frame) for frame in frames], bool)
    links = np.zeros((0, 2), int)
    for step in range(1, NEIGHBOURS + 1):
        groups, own = joined(len(frames), links), np.arange(len(frames) - step)
        pairs = np.column_stack([own, own + step])
        pairs = pairs[unstated[pairs].all(axis=1) & (groups[own] != groups[own + step])]
        links = np.concatenate([links, pairs[likeness.same_scene(pictures, pairs)]])
    return np.concatenate([links, _series(frames, pictures, joined(len(frames), links), unstated)])


def _series(
    frames: list[RawFrame], pictures: likeness.Thumbnails, groups: Ints, unstated: likeness.Mask
) -> Pairs:
    """Names that differ in one number are a clip if most pictures follow from the one before.

    `groups` are the frames that have been linked already.
    """
    series, names = defaultdict(list), plain_names(frames)
    for index in np.flatnonzero(unstated).tolist():
        for number in re.finditer(r"\d+", name := names[index]):
            before, after = name[: number.start()], name[number.end() :]
            if not CAMERA.fullmatch(before):
                series[_folder(frames[index]), before, after].append(index)
    long = [each for each in series.values() if len(each) >= SHORTEST_SERIES]
    steps = [np.column_stack([each[:-1], each[1:]]) for each in long]
    if not steps:
        return np.zeros((0, 2), int)
    every = np.concatenate(steps)
    linked = groups[every[:, 0]] == groups[every[:, 1]]
    untried = ~linked & (every[:, 1] - every[:, 0] > NEIGHBOURS)  # as in frame1_cam1, frame2_cam1
    linked[untried] = likeness.same_scene(pictures, every[untried])
    following = linked | likeness.nearer_than_strangers(pictures, every)
    found, starts = [every[:0]], np.cumsum([len(pairs) for pairs in steps])[:-1]
    for pairs, follows in zip(steps, np.split(following, starts), strict=True):
        if follows.mean() > 0.5:
            # One series of nearly all the images may be several clips that were numbered through.
            found.append(pairs[follows] if len(pairs) > 0.9 * len(frames) else pairs)
    return np.concatenate(found)
