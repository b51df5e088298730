"""Dividing a data set into pool, validation and test, and checking every image in them."""

import hashlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aldet.datasets.bdd100k import is_bdd100k, read_bdd100k
from aldet.datasets.classes import class_map
from aldet.datasets.pixels import UNREADABLE, checked_size
from aldet.datasets.raw import RawData, RawFrame
from aldet.datasets.table import clip, tabulate
from aldet.datasets.voc import find_voc, read_voc
from aldet.records.errors import AldetError, first_few
from aldet.records.images import Image, Manifest
from aldet.records.labels import Labels
from aldet.records.progress import track
from aldet.records.sections import ClassSet, SplitSettings


@dataclass(frozen=True)
class Splits:
    manifest: Manifest
    labels: dict[str, Labels]  # pool, val and test
    left_out: Counter[str]


def check_layout(root: Path) -> None:
    if not root.is_dir():
        raise AldetError(
            f"The data folder {root} does not exist. Give its full path with "
            "`aldet preset NAME --data PATH`, or as data.path in params.yaml."
        )
    if not find_voc(root) and not is_bdd100k(root):
        raise AldetError(
            f"{root} holds no labels in a known layout. Point data.path at a folder with "
            "BDD100K's images/ and labels/, or with Pascal VOC's Annotations/ and JPEGImages/."
        )


def make_splits(root: Path, class_set: ClassSet, settings: SplitSettings) -> Splits:
    check_layout(root)
    data = read_voc(voc) if (voc := find_voc(root)) else read_bdd100k(root)
    frames = divide(data, settings)
    classes = class_map(class_set, [*data.train, *data.val, *data.test])
    _refuse_repeats(frames)
    images = {name: _check_images(root, name, split) for name, split in frames.items()}
    labels = {
        name: clip(tabulate(split, classes, data.left_out), images[name], data.left_out)
        for name, split in frames.items()
    }
    for name in ("pool", "test"):
        if not labels[name].counted.any():
            raise AldetError(
                f"The {name} split of {root} has no usable box. Check the labels and "
                f"data.classes, or raise split.{name}."
            )
    manifest = Manifest(
        classes.names,
        generated=(root / "GENERATED.txt").is_file(),
        unlabelled=[path.relative_to(root).as_posix() for path in data.unlabelled],
        **images,
    )
    return Splits(manifest, labels, +data.left_out)


def divide(data: RawData, settings: SplitSettings) -> dict[str, list[RawFrame]]:
    """The paper's rule: without a labelled test split, the last training frames become one."""
    rng = np.random.default_rng(settings.seed)

    def at_most(count: int | None, frames: list[RawFrame]) -> list[RawFrame]:
        return [frames[i] for i in np.sort(rng.permutation(len(frames))[:count])]

    pool, test = data.train, data.test
    if not test:
        pool, test = pool[: -settings.test], pool[-settings.test :]
    if not pool:
        raise AldetError(
            f"The data has {len(data.train):,} training images, and split.test = "
            f"{settings.test} leaves none for the pool. Lower split.test, or choose a preset "
            "for smaller data, such as bdd100k-small."
        )
    return {
        "pool": at_most(settings.pool, pool),
        "test": at_most(settings.test, test),
        "val": at_most(settings.val, data.val),
    }


def _refuse_repeats(splits: dict[str, list[RawFrame]]) -> None:
    """An image in two splits would be tested on after being trained on."""
    seen: dict[Path, str] = {}
    for name, frames in splits.items():
        for frame in frames:
            if frame.path in seen:
                raise AldetError(
                    f"{frame.source}: {frame.name} is listed twice, for the {seen[frame.path]} "
                    f"split and for the {name} split. Remove one of the entries."
                )
            if frame.path:
                seen[frame.path] = name


def _check_images(root: Path, split: str, frames: list[RawFrame]) -> list[Image]:
    with ThreadPoolExecutor() as threads:
        checks = threads.map(lambda frame: _check_image(root, frame), frames)
        results = list(track(checks, f"checking {split} images", len(frames)))
    if faults := [result for result in results if isinstance(result, str)]:
        raise AldetError(
            f"{len(faults):,} of the {split} split's images cannot be used:{first_few(faults)}\n"
            "Restore these images, or remove them from the labels."
        )
    return [result for result in results if isinstance(result, Image)]


def _check_image(root: Path, frame: RawFrame) -> Image | str:
    """The image's record, or what is wrong with it."""
    if frame.path is None:
        return f"{frame.name} is missing, though {frame.source} labels it"
    try:
        size = checked_size(frame.path)
        digest = hashlib.sha256(frame.path.read_bytes()).hexdigest()[:16]
    except UNREADABLE as error:
        return f"{frame.path} is broken ({error})"
    if frame.size and frame.size != size:
        return (
            f"{frame.path} is {size[0]}x{size[1]} when upright, but {frame.source} was drawn on "
            f"{frame.size[0]}x{frame.size[1]}"
        )
    return Image(frame.path.stem, frame.path.relative_to(root).as_posix(), *size, digest)
