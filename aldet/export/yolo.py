"""A data set in Ultralytics' layout."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np
import yaml

from aldet.datasets.classes import ClassList
from aldet.datasets.raw import SPLITS, Notes, RawFrame
from aldet.records.labels import Labels


def class_ids(classes: ClassList) -> dict[str, int]:
    """YOLO counts from 0 without gaps. Ids that do so are kept, and the rest follow in order."""
    by_id = {number: name for name, number in classes.ids.items()}
    kept = [by_id[number] for number in takewhile(by_id.__contains__, count())]
    return {name: number for number, name in enumerate(dict.fromkeys(kept + classes.names))}


def write_labels(
    folder: Path, frames: list[RawFrame], labels: Labels, ids: dict[str, int], notes: Notes
) -> None:
    """`frames` have their splits and their new names."""
    unmarked = int((~labels.counted).sum())
    notes.left_out["crowds and difficult boxes, which YOLO cannot mark"] = unmarked
    for index, frame in enumerate(frames):
        assert frame.split and frame.size
        boxes, classes = labels.targets(index)
        corners = boxes.reshape(-1, 2, 2) / frame.size
        places = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
        rows = [
            f"{ids[labels.class_names[kind]]} {x:.7f} {y:.7f} {width:.7f} {height:.7f}\n"
            for kind, (x, y, width, height) in zip(classes, places.tolist(), strict=True)
        ]
        file = (folder / "labels" / frame.split / frame.name).with_suffix(".txt")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(rows))
    used = {frame.split for frame in frames}
    # Without a `path`, Ultralytics looks beside the file, wherever that has moved.
    splits = {split: f"images/{split}" for split in SPLITS if split in used}
    if "val" not in splits:
        splits["val"] = splits["train"]
        notes.assumed["training images are also val, which Ultralytics needs"] = sum(
            frame.split == "train" for frame in frames
        )
    lines = [f"{split}: {place}" for split, place in splits.items()]
    lines += ["names:", *(f"  {number}: {_quoted(name)}" for name, number in ids.items())]
    (folder / "data.yaml").write_text("\n".join(lines) + "\n", "utf-8")


def _quoted(name: str) -> str:
    """Always, since versions of YAML differ in what they make of `no`, `1e3` and `0o7`."""
    return str(yaml.safe_dump(name, default_style='"', allow_unicode=True, width=np.inf)).strip()
