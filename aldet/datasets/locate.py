"""Finding the file that a name in a label file means."""

import filecmp
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path

from aldet.datasets.raw import RawFrame, split_named
from aldet.records.errors import AldetError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"}
IMAGE_FOLDERS = {"images", "image", "imgs", "img", "jpegimages", "frames"}


def walk(folder: Path) -> Iterator[Path]:
    """Every file below a folder, through links, without hidden ones such as macOS's ._name.jpg."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith((".", "__MACOSX")))
        yield from map(Path(parent).joinpath, (n for n in files if not n.startswith(".")))


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    return sorted((path for path in walk(folder) if path.suffix.lower() in suffixes), key=str)


def stem(name: str) -> str:
    """A name from a label file, without its folders or an image's extension."""
    last = name.replace("\\", "/").rpartition("/")[2]
    head, dot, suffix = last.rpartition(".")
    return head if dot + suffix.lower() in IMAGE_SUFFIXES else last


def _folded(text: str) -> str:
    """Windows ignores case, and macOS spells accents its own way."""
    return unicodedata.normalize("NFC", text).casefold()


class FileIndex:
    """Label files carry other machines' folders and other extensions, so names match by stem."""

    def __init__(self, paths: Iterable[Path], suffixes: set[str] = IMAGE_SUFFIXES) -> None:
        self.paths = list(paths)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            name = path.stem if path.suffix.lower() in suffixes else path.name
            self._by_stem[_folded(name)].append(path)
        self._folders = {path.parts[-2] for path in self.paths if len(path.parts) > 1}

    def find(self, name: str, split: str | None = None) -> Path | None:
        *folders, last = name.replace("\\", "/").split("/")
        found = self._by_stem.get(_folded(stem(last)), [])
        if folders and folders[-1] in self._folders and folders[-1].lower() not in IMAGE_FOLDERS:
            found = [path for path in found if path.parent.name == folders[-1]]  # not another's
        if len(found) < 2:
            return found[0] if found else None

        def likeness(path: Path) -> tuple[int, bool, bool, bool]:
            shared = sum(takewhile(bool, map(str.__eq__, folders[::-1], path.parts[-2::-1])))
            in_split = bool(split) and split in map(split_named, path.parts[-3:-1])
            return shared, in_split, path.name == last, path.stem == stem(last)

        best, *others = sorted(found, key=likeness, reverse=True)
        for other in others:
            if likeness(other) == likeness(best) and not _same_file(best, other):
                raise AldetError(
                    f"{name!r} could mean {best} or {other}. Give its folder and extension where "
                    "it is named, or rename one of the two."
                )
        return best


def _same_file(a: Path, b: Path) -> bool:
    return a.is_file() and b.is_file() and filecmp.cmp(a, b, shallow=False)


def locate(frames: list[RawFrame], given: Path, elsewhere: Iterable[Path] = ()) -> list[RawFrame]:
    """Give each frame its image: from the usual places near its labels, or from `elsewhere`."""
    base, elsewhere = given if given.is_dir() else given.parent, list(elsewhere)

    @cache
    def index(folder: Path, deep: bool) -> FileIndex:
        files = walk(folder) if deep else folder.glob("[!.]*")
        return FileIndex(path for path in files if path.suffix.lower() in IMAGE_SUFFIXES)

    @cache
    def places(labels: Path, split: str | None) -> list[tuple[Path, bool]]:
        usual = [
            folder
            for parent in dict.fromkeys([labels, labels.parent, base, base.parent])
            for folder in sorted(parent.glob("*/"))
            if folder.name.lower() in IMAGE_FOLDERS or (split and split_named(folder.name) == split)
        ]
        if labels.parent.name == "labels":  # labels/train beside images/train
            usual.append(labels.parent.with_name("images"))
        deep = [(folder, True) for folder in [*usual, *elsewhere, base]]
        return [(labels, False), *deep, (base.parent, False)]

    def find(frame: RawFrame) -> Path | None:
        labels, name = frame.source.parent, frame.name.replace("\\", "/")
        if os.path.isfile(exact := os.path.normpath(labels / name)):  # noqa: PTH113 (never raises)
            return Path(exact)
        for each in filter(None, (frame.name, frame.alias)):
            for place in places(labels, frame.split):
                if found := index(*place).find(each, frame.split):
                    return found
        return None

    return [frame if frame.path else replace(frame, path=find(frame)) for frame in frames]
