"""YOLO data sets: with a data.yaml, with darknet's lists, or a bare folder of text files."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml

from aldet.datasets.formats.yolo_entries import Config, configured, in_folder
from aldet.datasets.formats.yolo_rows import read_rows
from aldet.datasets.parsing import read_bytes, read_lines, reading
from aldet.datasets.raw import Notes, RawFrame, tidy
from aldet.records.errors import AldetError

NAME_FILES = ("classes.txt", "*.names", "_darknet.labels", "labels.txt")


def is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and b"names" in read_bytes(path)


def read_yolo(path: Path, notes: Notes, scored: bool = False) -> Iterator[RawFrame]:
    """`path` is a data.yaml, a folder, or one text file."""
    root = path if path.is_dir() else path.parent
    configs = [path] if is_config(path) else _near(root, "data.yaml", "dataset.yaml")
    config = _config(configs[0]) if configs else None
    names = {key: tidy(name) for key, name in _names(config, root).items()} or dict(notes.class_ids)
    notes.class_ids.update(names)
    notes.declared.extend((name, int(key)) for key, name in names.items() if key.isdecimal())
    if config and is_config(path):
        entries = configured(config, path, notes)
    else:
        entries = in_folder(root, notes) if path.is_dir() else [(path.stem, path, None)]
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


def _config(path: Path) -> Config:
    with reading(path, "a YOLO data.yaml"):
        try:
            # Every value stays text: a class may be called `no` or `007`.
            values = yaml.load(read_bytes(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        return msgspec.convert(values, Config)


def _names(config: Config | None, root: Path) -> dict[str, str]:
    if config and isinstance(config.names, dict):
        return config.names
    if config:
        return {str(index): name for index, name in enumerate(config.names)}
    files = _near(root, *NAME_FILES)
    lines = "\n".join(read_lines(files[0])).rstrip().splitlines() if files else []
    if files and not lines:
        raise AldetError(f"{files[0]} is empty. Give a class name on each line.")
    if "" in lines:
        raise AldetError(
            f"{files[0]}, line {lines.index('') + 1} is empty, so the classes after it could have "
            "either of two numbers. Remove the line, or name its class."
        )
    return {str(index): name for index, name in enumerate(lines)}
