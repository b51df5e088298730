"""What describes a YOLO data set: Ultralytics' data.yaml, or a list of class names."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from aldet.datasets.parsing import read_bytes, read_lines, reading
from aldet.datasets.raw import split_named, tidy
from aldet.records.errors import AldetError

NAME_FILES = ("classes.txt", "*.names", "_darknet.labels", "labels.txt")
NOTHING = ("", "null", "~", "None")
MOST_CLASSES = 100_000


class _Fields(msgspec.Struct):
    names: list[str] | dict[int, str] = []
    nc: int = 0
    path: str = ""
    kpt_shape: list[int] = []


@dataclass(frozen=True)
class Config:
    names: dict[int, str]
    base: Path  # of its relative paths
    places: list[tuple[str, str]]  # each split with a folder, list or image of it
    others: list[tuple[str, str]]  # likewise the unknown keys, which could be splits too
    keypoint_values: int  # in each row of pose data


def is_config(path: Path) -> bool:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return False
    with reading(path):
        return bool(re.search(rb"\b(names|nc)[\"' ]*:", read_bytes(path)))


def find_config(path: Path) -> Config | None:
    """`path` is a data.yaml, or a folder or text file that may have one nearby."""
    found = [path] if is_config(path) else _near(path, "data.yaml", "dataset.yaml")
    return _config(found[0]) if found else None


def find_names(path: Path) -> dict[int, str]:
    """Empty if nothing names the classes."""
    if config := find_config(path):
        return config.names
    files = _near(path, *NAME_FILES)
    return read_names(files[0]) if files else {}


def read_names(path: Path) -> dict[int, str]:
    """From a data.yaml, or from a file with a name on each line."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return _config(path).names
    lines = "\n".join(read_lines(path)).rstrip().splitlines()
    if not lines:
        raise AldetError(f"{path} is empty. Give a class name on each line.")
    if "" in lines:
        raise AldetError(
            f"{path}, line {lines.index('') + 1} is empty, so the classes after it could have "
            "either of two numbers. Remove the line, or name its class."
        )
    return dict(enumerate(map(tidy, lines)))


def _near(path: Path, *patterns: str) -> list[Path]:
    """Names are kept in the label folder, above it (labels/train) or just below it."""
    root = path if path.is_dir() else path.parent
    above = [folder for folder in root.parents[:2] if "labels" in root.relative_to(folder).parts]
    places = [(root, ""), *((folder, "") for folder in above), (root, "*/")]
    if root.name.startswith("obj"):  # darknet's obj/ and CVAT's obj_train_data/
        places.append((root.parent, ""))
    either_case = [re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", name) for name in patterns]
    return [
        f for folder, sub in places for name in either_case for f in sorted(folder.glob(sub + name))
    ]


def _config(path: Path) -> Config:
    with reading(path):
        # Every value stays text: a class may be called `no` or `007`.
        loaded = msgspec.convert(yaml.load(read_bytes(path), yaml.BaseLoader), dict[str, Any])
        values = {key: value for key, value in loaded.items() if value not in NOTHING}
        fields = msgspec.convert(values, _Fields, strict=False)
        places, others = [], []
        for key, value in values.items():
            if key.isalpha() and (split := split_named(key)):
                listed = msgspec.convert(value if isinstance(value, list) else [value], list[str])
                places += [(split, each) for each in listed]
            elif key not in _Fields.__struct_fields__ and isinstance(value, str):
                others.append((key, value))
    keypoint_values = math.prod(fields.kpt_shape) if fields.kpt_shape else 0
    return Config(_names(fields, path), path.parent / fields.path, places, others, keypoint_values)


def _names(fields: _Fields, path: Path) -> dict[int, str]:
    if fields.names:
        listed = fields.names.items() if isinstance(fields.names, dict) else enumerate(fields.names)
        return {number: tidy(name) for number, name in sorted(listed)}
    if files := _near(path, *NAME_FILES):
        return read_names(files[0])
    if not 0 < fields.nc <= MOST_CLASSES:
        raise AldetError(f"{path} has no classes. Give their `names`, or their number as `nc`.")
    return {number: str(number) for number in range(fields.nc)}
