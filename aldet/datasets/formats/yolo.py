"""YOLO data sets: with a data.yaml, with darknet's lists, or a bare folder of text files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from aldet.datasets.formats.yolo_rows import read_rows
from aldet.datasets.locate import IMAGE_SUFFIXES, FileIndex, files_in
from aldet.datasets.parsing import read_bytes, read_lines, reading
from aldet.datasets.raw import SPLITS, Notes, RawFrame, split_named, split_of
from aldet.records.errors import AldetError

NAME_FILES = ("classes.txt", "*.names", "_darknet.labels", "labels.txt")
LIST_FILES = ("train.txt", "val.txt", "valid.txt", "validation.txt", "test.txt")
NOT_ROWS = ("readme", "license", "notes", "requirements", *NAME_FILES, *LIST_FILES)

# An image's name, its text file and its split.
Entry = tuple[str, Path | None, str | None]


class _Config(msgspec.Struct):
    names: list[str] | dict[str, str]
    path: str = ""
    train: str | list[str] = ""
    val: str | list[str] = ""
    test: str | list[str] = ""
    kpt_shape: Any = None


def is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and b"names" in read_bytes(path)


def row_files(folder: Path) -> list[Path]:
    return [
        path for path in files_in(folder, {".txt"}) if not path.name.lower().startswith(NOT_ROWS)
    ]


def read_yolo(path: Path, notes: Notes, scored: bool = False) -> Iterator[RawFrame]:
    """`path` is a data.yaml, a folder, or one text file."""
    root = path if path.is_dir() else path.parent
    configs = [path] if is_config(path) else _near(root, "data.yaml", "dataset.yaml")
    config = _config(configs[0]) if configs else None
    names = _names(config, root) or dict(notes.class_ids)
    notes.class_ids.update(names)
    if config and is_config(path):
        entries = _configured(config, path)
    else:
        entries = _listed(root, notes) if path.is_dir() else [(path.stem, path, None)]
    if not any(file for _, file, _ in entries):
        raise AldetError(f"{path} leads to no label files. Put them in labels/, beside images/.")
    for name, file, split in entries:
        if file is None:
            notes.assumed["listed images have no text file, which YOLO takes as no objects"] += 1
        boxes = read_rows(file, names, scored, bool(config and config.kpt_shape)) if file else []
        yield RawFrame(name, file or path, boxes, split=split, fractions=True)


def _near(root: Path, *patterns: str) -> list[Path]:
    """Names are kept in the label folder, above it (labels/train) or just below it."""
    above = [folder for folder in root.parents[:2] if "labels" in root.relative_to(folder).parts]
    places = [(root, ""), *((folder, "") for folder in above), (root, "*/")]
    if root.name.startswith("obj"):  # darknet's obj/ and CVAT's obj_train_data/
        places.append((root.parent, ""))
    return [
        f for folder, sub in places for name in patterns for f in sorted(folder.glob(sub + name))
    ]


def _config(path: Path) -> _Config:
    with reading(path, "a YOLO data.yaml"):
        try:
            # Every value stays text: a class may be called `no` or `007`.
            values = yaml.load(read_bytes(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        return msgspec.convert(values, _Config)


def _names(config: _Config | None, root: Path) -> dict[str, str]:
    if config and isinstance(config.names, dict):
        return config.names
    if config:
        return {str(index): name for index, name in enumerate(config.names)}
    files = _near(root, *NAME_FILES)
    lines = "\n".join(read_lines(files[0])).rstrip().splitlines() if files else []
    if "" in lines:
        raise AldetError(
            f"{files[0]}, line {lines.index('') + 1} is empty, so the classes after it could have "
            "either of two numbers. Remove the line, or name its class."
        )
    return {str(index): name for index, name in enumerate(lines)}


def _listed(root: Path, notes: Notes) -> list[Entry]:
    files = row_files(root)
    lists = [file for name in LIST_FILES for file in root.glob(name)]
    if not lists:
        return [(f"{file.parent.name}/{file.stem}", file, split_of(file, root)) for file in files]
    index = FileIndex(files, {".txt"})
    entries = [each for file in lists for each in _from_list(file, split_named(file.stem), index)]
    notes.left_out["text files that no list names"] += len({*files} - {e[1] for e in entries})
    return entries


def _from_list(file: Path, split: str | None, texts: FileIndex) -> list[Entry]:
    return [(line, texts.find(line, split), split) for line in read_lines(file) if line]


def _configured(config: _Config, path: Path) -> list[Entry]:
    entries: dict[Path | str, Entry] = {}
    for split in SPLITS:
        given = getattr(config, split)
        for each in [given] if isinstance(given, str) else given:
            if each in ("", "null", "~"):
                continue
            place = _resolve(each, config, path)
            if place is None and split == "train":
                raise AldetError(f"{path}: `train: {each}` does not exist. Correct the path.")
            if place is None:  # Roboflow lists a test split even where there is none
                continue
            if place.is_file():
                found = _from_list(place, split, FileIndex(row_files(place.parent), {".txt"}))
            else:
                found = _from_folder(place, split)
            for entry in found:  # small data sets often give the training images as val too
                entries.setdefault(entry[1] or entry[0], entry)
    return list(entries.values())


def _resolve(given: str, config: _Config, path: Path) -> Path | None:
    """Exports keep the paths of another machine, so leading folders may have to go."""
    parts = Path(given.replace("\\", "/")).parts
    candidates = [path.parent / config.path / given]
    candidates += [path.parent.joinpath(*parts[start:]) for start in range(len(parts))]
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
    texts = {file.relative_to(labels).with_suffix(""): file for file in row_files(labels)}
    entries: list[Entry] = [
        (str(image), texts.pop(image.relative_to(images).with_suffix(""), None), split)
        for image in files_in(images, IMAGE_SUFFIXES)
    ]
    return entries + [(str(images / name), file, split) for name, file in texts.items()]
