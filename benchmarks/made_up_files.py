"""Made-up images, labels and detections as files, for timing the commands that read them."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from aldet.records.labels import Labels
from benchmarks.made_up import made_up_labels, made_up_predictions

SIZE = (128, 72)
TINY_MODEL = {"image_size": list(SIZE), "channels": 16, "hidden": 32, "proposals": 20}


def write_bdd100k(folder: Path, counts: dict[str, int]) -> dict[str, Labels]:
    """Each split's images and labels. Those of `test` are returned, and not written."""
    rng, splits = np.random.default_rng(0), {}
    (folder / "labels/det_20").mkdir(parents=True)
    (folder / "GENERATED.txt").write_text("Blotches with made-up boxes, for timing.\n")
    for split, count in counts.items():
        ids = [f"{split}-{number:05}" for number in range(count)]
        (images := folder / "images/100k" / split).mkdir(parents=True)
        for name in ids:
            blotches = rng.integers(0, 255, (9, 16, 3), np.uint8)
            Image.fromarray(blotches).resize(SIZE).save(images / f"{name}.jpg")
        splits[split] = replace(made_up_labels(np.full((count, 2), SIZE), rng), ids=ids)
        if split != "test":
            (folder / f"labels/det_20/det_{split}.json").write_text(_scalabel(splits[split]))
    return splits


def write_detections(path: Path, labels: Labels, each: int) -> None:
    """As COCO results, with `each` for an image."""
    found = made_up_predictions(labels, each, np.random.default_rng(0), SIZE)
    boxes = np.hstack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]])
    images, classes = np.array(labels.ids)[found.image], np.array(labels.class_names)[found.classes]
    keys = "image_id", "category_name", "bbox", "score"
    columns = (
        column.tolist() for column in (images, classes, boxes.round(2), found.scores.round(4))
    )
    rows = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    path.write_bytes(msgspec.json.encode(rows))


def _scalabel(labels: Labels) -> str:
    boxes: list[list[object]] = [[] for _ in labels.ids]
    for row, corners in enumerate(labels.boxes.tolist()):
        flags = {name: bool(values[row]) for name, values in labels.flags.items()}
        box = {"id": str(row), "category": labels.class_names[labels.classes[row]]}
        box2d = dict(zip(("x1", "y1", "x2", "y2"), corners, strict=True))
        boxes[labels.image[row]].append({**box, "attributes": flags, "box2d": box2d})
    frames = [
        {"name": f"{name}.jpg", "attributes": {k: v[n] for k, v in labels.attributes.items()}}
        | {"labels": boxes[n]}
        for n, name in enumerate(labels.ids)
    ]
    return json.dumps(frames)
