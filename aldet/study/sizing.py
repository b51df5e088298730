"""Settings that suit a user's data and machine: changes to the `custom` preset."""

from typing import Any

import numpy as np

from aldet.datasets.raw import RawFrame

SMALL_BOX = 16  # pixels that the smaller quarter of the boxes should reach, for a stride of 8
LONG_SIDE = {False: (320, 640), True: (640, 1280)}  # by whether there is a GPU


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def recipe(frames: list[RawFrame], images: int, gpu: bool) -> dict[str, Any]:
    """The model and its training, from examined frames and the most images it will train on."""
    sizes = np.array([frame.size for frame in frames], float)
    shape = np.median(sizes / sizes.max(axis=1, keepdims=True), axis=0)
    shape /= shape.max()
    # Each box's side, were its image fitted to a canvas whose long side is 1.
    sides = np.array(
        [
            np.sqrt((x2 - x1) * (y2 - y1)) * (shape / size).min()
            for frame, size in zip(frames, sizes, strict=True)
            for x1, y1, x2, y2 in (box.corners for box in frame.boxes)
            if x2 > x1 and y2 > y1
        ]
        or [0.2]
    )
    wanted = np.clip(SMALL_BOX / np.quantile(sides, 0.25), *LONG_SIDE[gpu])
    long_side = max(min(wanted, np.median(sizes.max(axis=1))), 64)
    # The small and the large ends matter most: a box far from every anchor is never proposed.
    small, large = np.maximum(np.quantile(sides, [0.05, 0.95]) * long_side, 8)
    anchors = np.geomspace(small, large, 4).round().astype(int).tolist()
    crowded = int(np.quantile([len(frame.boxes) for frame in frames], 0.95))
    proposals = int(np.clip(5 * crowded, 100, 1000))
    return {
        "model": {
            "image_size": np.maximum((shape * long_side / 8).round() * 8, 32).astype(int).tolist(),
            "anchors": [anchors[:2], anchors[2:]],
            "proposals": proposals,
        }
        | ({"channels": 128, "hidden": 512, "roi_size": 7, "precision": "mixed"} if gpu else {}),
        "train": {"min_steps": int(np.clip(5 * images, 500, 2000)), "proposals": 2 * proposals}
        | ({"batch": 8, "lr": 0.001, "frozen": 2, "augment": {"probability": 0.5}} if gpu else {}),
    }


def protocol(train: int, test: int, gpu: bool) -> dict[str, Any]:
    """Splits and budgets, from how many training and test images the data has."""
    held_out = min(test or max(train // 5, 1), 5000 if gpu else 500)
    pool = min(train if test else train - held_out, 20_000 if gpu else 1500)
    batch = max(pool // 15, 2)  # five batches then label a third of the pool
    return {
        "cycles": 4,
        "acquire": {"first": batch, "batch": batch},
        "split": {"test": held_out, "pool": max(pool, 1), "val": held_out},
    }
