"""Pairing the images of a YOLO data set with their text files and splits."""

import os
import re
from collections import Counter
from pathlib import Path

from aldet.datasets.formats.yolo_config import Config, find_config, is_config
from aldet.datasets.locate import IMAGE_SUFFIXES, FileIndex, files_in, folded, stem
from aldet.datasets.parsing import read_lines, reading
from aldet.datasets.raw import SPLITS, Notes, split_named, split_of
from aldet.records.errors import AldetError

NOT_ROWS = re.compile(
    r"(readme(\..*)?|licen[sc]e|notes|requirements|classes|labels|train|val|valid|validation|test)"
    r"\.txt",
    re.IGNORECASE,
)

# An image's name, its text file and its split.
Entry = tuple[str, Path | None, str | None]


def entries_of(path: Path, notes: Notes) -> list[Entry]:
    """`path` is a data.yaml, a folder, or one text file."""
    if is_config(path) and (config := find_config(path)):
        entries = _configured(config, path, notes)
    else:
        entries = _in_folder(path, notes) if path.is_dir() else [(path.stem, path, None)]
    labelled = {split for _, file, split in entries if file}
    if not labelled:
        raise AldetError(f"{path} leads to no label files. Put them in labels/, beside images/.")
    for split, count in Counter(split for _, _, split in entries).items():
        if split not in labelled:
            notes.left_out[f"{split} images, since that split has no label file"] += count
    return [entry for entry in entries if entry[2] in labelled]


def row_files(folder: Path) -> list[Path]:
    return [path for path in files_in(folder, {".txt"}) if not is_about_rows(path)]


def is_about_rows(path: Path) -> bool:
    """Such as classes.txt or train.txt, unless that holds the rows of train.jpg."""
    return bool(NOT_ROWS.fullmatch(path.name)) and not (split_named(path.stem) and has_rows(path))


def has_rows(path: Path) -> bool:
    with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (
            line.partition("#")[0].replace(",", " ").split() for line in file.read(500).splitlines()
        )
    return any(len(words) >= 5 and words[0].replace(".", "").isdigit() for words in lines)


def _in_folder(root: Path, notes: Notes) -> list[Entry]:
    files = row_files(root)
    lists = [file for file in sorted(root.glob("*.txt")) if is_about_rows(file)]
    named = [(file, split) for file in lists if (split := split_named(file.stem))]
    if not named:
        return [(f"{file.parent.name}/{file.stem}", file, split_of(file, root)) for file in files]
    entries = _once(_from_lines([line for each in named for line in _lines(*each)], root), notes)
    notes.left_out["text files that no list names"] += len({*files} - {e[1] for e in entries})
    return entries


def _configured(config: Config, path: Path, notes: Notes) -> list[Entry]:
    entries: list[Entry] = []
    lines, folders = [], []
    for split, given in config.places:
        place = _resolve(given, config.base, path.parent)
        if Path(given).suffix.lower() in IMAGE_SUFFIXES:
            lines.append((str(place or given), path, split))
        elif place is None and split == "train":
            raise AldetError(f"{path}: `train: {given}` does not exist. Correct the path.")
        elif place is None:  # Roboflow lists splits even where there are none
            notes.left_out[f"{split} split that does not exist: {given}"] = 1
        elif place.is_file():
            lines += _lines(place, split)
        else:
            folders.append(place)
            entries += _from_folder(place, split)
    entries = _once(entries + _from_lines(lines, path.parent), notes)
    _count_unlisted(folders, entries, notes)
    for key, given in config.others:
        if any(os.path.exists(base / given) for base in (config.base, path.parent)):  # noqa: PTH110
            notes.left_out[f"entry of {path.name} that is not train, val or test: {key}"] = 1
    return entries


def _count_unlisted(folders: list[Path], entries: list[Entry], notes: Notes) -> None:
    """Images of other splits that lie beside the listed ones: in images/*/, or in */images/."""
    beside: set[Path] = set()
    for folder in folders:
        if folder.parent.name == "images":
            beside.update(folder.parent.glob("[!.]*/"))
        elif folder.name == "images" and split_named(folder.parent.name):
            beside.update(folder.parent.parent.glob("[!.]*/images/"))
    listed = {name for name, _, _ in entries}
    for folder in sorted(beside - set(folders)):
        count = sum(str(image) not in listed for image in files_in(folder, IMAGE_SUFFIXES))
        notes.left_out[f"images that no split lists, in {Path(*folder.parts[-2:])}"] += count


def _once(entries: list[Entry], notes: Notes) -> list[Entry]:
    """Small data sets often give their training images as val too."""
    first: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: SPLITS.index(entry[2] or "train")):
        first.setdefault(entry[0], entry)
    notes.left_out["entries that repeat an image of an earlier split"] += len(entries) - len(first)
    return list(first.values())


def _lines(file: Path, split: str) -> list[tuple[str, Path, str]]:
    return [(line, file, split) for line in read_lines(file) if line]


def _from_lines(lines: list[tuple[str, Path, str]], root: Path) -> list[Entry]:
    """Each line names an image, and comes with the file that lists it and its split."""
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
    # The folder that names the split stays: a missing test/images is not images/.
    keeps_two = len(parts) > 1 and parts[-1] == "images" and bool(split_named(parts[-2]))
    candidates += [root.joinpath(*parts[start:]) for start in range(len(parts) - keeps_two)]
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
