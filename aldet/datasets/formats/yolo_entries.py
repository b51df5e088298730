"""Pairing the images of a YOLO data set with their text files and splits."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from aldet.datasets.locate import IMAGE_SUFFIXES, FileIndex, files_in, folded, stem
from aldet.datasets.parsing import read_lines
from aldet.datasets.raw import SPLITS, Notes, split_named, split_of
from aldet.records.errors import AldetError

NOT_ROWS = re.compile(
    r"(readme(\..*)?|licen[sc]e|notes|requirements|classes|labels|train|val|valid|validation|test)"
    r"\.txt",
    re.IGNORECASE,
)

# An image's name, its text file and its split.
Entry = tuple[str, Path | None, str | None]


class Config(msgspec.Struct):
    names: list[str] | dict[str, str]
    path: str = ""
    train: str | list[str] = ""
    val: str | list[str] = ""
    test: str | list[str] = ""
    kpt_shape: Any = None


def row_files(folder: Path) -> list[Path]:
    return [path for path in files_in(folder, {".txt"}) if not NOT_ROWS.fullmatch(path.name)]


def in_folder(root: Path, notes: Notes) -> list[Entry]:
    files = row_files(root)
    lists = [file for file in sorted(root.glob("*.txt")) if NOT_ROWS.fullmatch(file.name)]
    named = [(file, split) for file in lists if (split := split_named(file.stem))]
    if not named:
        return [(f"{file.parent.name}/{file.stem}", file, split_of(file, root)) for file in files]
    entries = _once(_from_lists(named, root), notes)
    notes.left_out["text files that no list names"] += len({*files} - {e[1] for e in entries})
    return entries


def configured(config: Config, path: Path, notes: Notes) -> list[Entry]:
    entries: list[Entry] = []
    lists = []
    for split in SPLITS:
        given = getattr(config, split)
        for each in [given] if isinstance(given, str) else given:
            if each in ("", "null", "~"):
                continue
            place = _resolve(each, path.parent / config.path, path.parent)
            if place is None and split == "train":
                raise AldetError(f"{path}: `train: {each}` does not exist. Correct the path.")
            if place is None:  # Roboflow lists splits even where there are none
                notes.left_out[f"{split} split that does not exist: {each}"] = 1
            elif place.is_file():
                lists.append((place, split))
            else:
                entries += _from_folder(place, split)
    return _once(entries + _from_lists(lists, path.parent), notes)


def _once(entries: list[Entry], notes: Notes) -> list[Entry]:
    """Small data sets often give their training images as val too."""
    first: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: SPLITS.index(entry[2] or "train")):
        first.setdefault(entry[0], entry)
    notes.left_out["entries that repeat an image of an earlier split"] += len(entries) - len(first)
    return list(first.values())


def _from_lists(lists: list[tuple[Path, str]], root: Path) -> list[Entry]:
    lines = [(line, file, split) for file, split in lists for line in read_lines(file) if line]
    texts = FileIndex(row_files(root) if lines else [], {".txt"})
    namesakes = Counter(map(stem, {line for line, _, _ in lines}))
    entries: list[Entry] = []
    for line, file, split in lines:
        image = _resolve(line, file.parent, root)
        beside = [each.with_suffix(".txt") for each in (_labels_for(image), image)] if image else []
        text = next(filter(Path.is_file, beside), None)
        if not text and (not image or namesakes[stem(line)] == 1):  # it cannot be another's
            text = texts.find(line, split)
        entries.append((str(image or line), text, split))
    return entries


def _resolve(given: str, stated: Path, root: Path) -> Path | None:
    """Exports keep the paths of another machine, so leading folders may have to go."""
    parts = Path(given.replace("\\", "/")).parts
    # Roboflow writes ../train/images for the folder beside its data.yaml.
    candidates = [
        stated.joinpath(*(part for part in parts if part != "..")),
        stated.joinpath(*parts),
    ]
    candidates += [root.joinpath(*parts[start:]) for start in range(len(parts))]
    places = (Path(os.path.normpath(candidate)) for candidate in candidates)
    return next((place for place in places if place.exists() or _labels_for(place).exists()), None)


def _labels_for(images: Path) -> Path:
    """YOLO's rule: the last `images` in the path becomes `labels`."""
    before, found, after = f"{images}{os.sep}".rpartition(f"{os.sep}images{os.sep}")
    return Path(before, "labels", after) if found else images


def _from_folder(images: Path, split: str) -> list[Entry]:
    folders = [_labels_for(images), images / "labels", images]
    labels = next((folder for folder in folders if row_files(folder)), images)
    images = images / "images" if labels == images / "labels" else images

    def key(path: Path, folder: Path) -> str:
        return folded(str(path.relative_to(folder).with_suffix("")))

    texts = {key(file, labels): file for file in row_files(labels)}
    entries: list[Entry] = [
        (str(image), texts.pop(key(image, images), None), split)
        for image in files_in(images, IMAGE_SUFFIXES)
    ]
    orphans = {file.relative_to(labels).with_suffix(""): file for file in texts.values()}
    return entries + [(str(images / name), file, split) for name, file in orphans.items()]
