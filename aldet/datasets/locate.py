"""Finding the file that a name in a label file means."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, takewhile
from pathlib import Path

from aldet.datasets.pixels import file_digest
from aldet.datasets.raw import RawFrame, split_named
from aldet.records.errors import AldetError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"}
IMAGE_FOLDERS = {"images", "image", "imgs", "img", "jpegimages"}
BATCH_FILE = "batch.json"  # marks a folder that `aldet select` wrote
EXPORT_MARK = ".aldet-export"  # and one that `aldet export` wrote
# Folders of copies, whose names would be taken for those of the originals
COPIES = (f"*/{BATCH_FILE}", f"*/{EXPORT_MARK}", f"*/*/{EXPORT_MARK}")
# Label Studio puts eight random hex digits before an uploaded file's name. A date is not that.
UPLOAD_PREFIX = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)(?=.)")
ROBOFLOW = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?))*\.rf\.\w+$", re.IGNORECASE)
RIDE = re.compile(r"([0-9a-f]{8})-[0-9a-f]{8}")  # BDD100K names a frame RIDE-CLIP


class AmbiguousNameError(AldetError):
    def __init__(self, name: str, first: Path, second: Path) -> None:
        super().__init__(
            f"{name!r} could mean {first} or {second}. Give its folder and extension where it is "
            "named, or rename one of the two."
        )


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


def folded(text: str) -> str:
    """Windows ignores case, and macOS spells accents its own way."""
    return unicodedata.normalize("NFC", text).casefold()


def without_upload_prefix(name: str) -> str:
    """The first half of a BDD100K name looks like such a prefix, and stays."""
    prefix = UPLOAD_PREFIX.match(name)
    rest = name[prefix.end() :] if prefix else name
    return name if RIDE.match(name) and not RIDE.match(rest) else rest


def _as_uploaded(name: str) -> tuple[bool, str]:
    """Whether a stem has the prefix of an upload, and what uploading leaves of the rest."""
    prefix = UPLOAD_PREFIX.match(name)
    rest = name[prefix.end() :] if prefix else name
    return bool(prefix), re.sub(r"[^-\w.]", "", rest.strip().replace(" ", "_"))


class FileIndex:
    """Label files carry other machines' folders and other extensions, so names match by stem."""

    def __init__(self, paths: Iterable[Path], suffixes: set[str] = IMAGE_SUFFIXES) -> None:
        self.paths = list(paths)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            name = path.stem if path.suffix.lower() in suffixes else path.name
            self._by_stem[folded(name)].append(path)
        self._folders = {folded(path.parts[-2]) for path in self.paths if len(path.parts) > 1}

    def namesakes(self, name: str) -> list[Path]:
        """Files of this name, or else those that have it before or after an upload."""
        key = folded(stem(name))
        if key in self._by_stem:
            return self._by_stem[key]
        prefixed, rest = _as_uploaded(key)
        return self._by_upload.get((not prefixed, rest), [])

    @cached_property
    def _by_upload(self) -> dict[tuple[bool, str], list[Path]]:
        found: dict[tuple[bool, str], list[Path]] = defaultdict(list)
        for key, paths in self._by_stem.items():
            found[_as_uploaded(key)] += paths
        return found

    def find(self, name: str, split: str | None = None) -> Path | None:
        *folders, last = name.replace("\\", "/").split("/")
        folders, found = [folded(folder) for folder in folders], self.namesakes(last)
        if folders and folders[-1] in self._folders and folders[-1] not in IMAGE_FOLDERS:
            found = [path for path in found if folded(path.parent.name) == folders[-1]]
        if len(found) < 2:
            return found[0] if found else None

        def likeness(path: Path) -> tuple[int, bool, bool, bool, bool]:
            above = map(folded, path.parts[-2::-1])
            shared = sum(takewhile(bool, map(str.__eq__, folders[::-1], above, strict=False)))
            in_split = bool(split) and split in map(split_named, path.parts[-3:-1])
            same_type = path.suffix == Path(last).suffix
            return shared, in_split, path.name == last, path.stem == stem(last), same_type

        best, *others = sorted(found, key=likeness, reverse=True)
        for other in others:
            if likeness(other) == likeness(best) and not same_file(best, other):
                raise AmbiguousNameError(name, best, other)
        return best


def same_file(a: Path, b: Path) -> bool:
    return a.is_file() and b.is_file() and filecmp.cmp(a, b, shallow=False)


def locate(
    frames: list[RawFrame], base: Path, first: Sequence[Path] = (), last: Sequence[Path] = ()
) -> list[RawFrame]:
    """Give each frame its image: from `first`, from the nearest usual place, or from `last`.

    A pool belongs in `last`: its file names often repeat those of other, labelled images.
    """

    @cache
    def index(folder: Path, deep: bool) -> FileIndex:
        found = walk(folder) if deep else folder.glob("[!.]*")
        files = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES]
        if folder not in (*first, *last):
            apart = [*last, *(file.parent for mark in COPIES for file in folder.glob(mark))]
            inside = tuple(f"{each}{os.sep}" for each in apart if each.is_relative_to(folder))
            files = [path for path in files if not str(path).startswith(inside)]
        return FileIndex(files)

    @cache
    def places(labels: Path, split: str | None) -> list[tuple[Path, bool]]:
        def usual(*parents: Path) -> list[Path]:
            return [
                folder
                for parent in parents
                for folder in sorted(parent.glob("*/"))
                if folder.name.lower() in IMAGE_FOLDERS
                or (split and split_named(folder.name) == split)
            ]

        inner = [folder for folder in (labels, *labels.parents) if folder.is_relative_to(base)]
        outer = [base.parent, *(base.parents[1:2] if base.parent.name == "labels" else ())]
        nearby = [
            (labels, False),
            *((each, True) for each in [*usual(*inner), base, *usual(*outer)]),
        ]
        nearby = [place for place in [*nearby, (base.parent, False)] if place[0] not in last]
        return [*((each, True) for each in first), *nearby, *((each, True) for each in last)]

    def by_content(frame: RawFrame) -> Path | None:
        labels = frame.source.parent
        named = (index(*place).namesakes(frame.name) for place in places(labels, None))
        candidates = chain([labels / (frame.alias or "")], chain.from_iterable(named))
        return next(
            (p for p in candidates if p.is_file() and file_digest(p) in frame.digests), None
        )

    def find(frame: RawFrame) -> Path | None:
        labels = frame.source.parent
        if frame.digests:
            return by_content(frame)
        exact = os.path.normpath(labels / frame.name.replace("\\", "/"))
        if os.path.isfile(exact):  # noqa: PTH113 (this one never raises)
            return Path(exact)
        for name in filter(None, (frame.name, frame.alias)):
            for place in places(labels, frame.split):
                if path := index(*place).find(name, frame.split):
                    return path
        return None

    return [frame if frame.path else replace(frame, path=find(frame)) for frame in frames]
