"""Write generated scenes in the layout and the label format of BDD100K's det_20."""

import json
from pathlib import Path

import numpy as np

from aldet.datasets.streets.scene import Scene, draw_scene

JPEG_QUALITY = 88
TIMESTAMP = 10_000  # BDD100K labels the frame ten seconds into each video
NOTICE = "These street scenes are generated. They use BDD100K's format but none of its data.\n"


def write_streets(root: Path, *, train: int, val: int, seed: int) -> None:
    """Write `train` and `val` frames under `root`, with their labels.

    Each frame has a generator of its own, so asking for more frames changes none of the others.
    """
    if min(train, val, seed) < 0:
        raise ValueError(f"train, val and seed must be zero or more, got {train}, {val} and {seed}")
    labels = root / "labels" / "det_20"
    labels.mkdir(parents=True, exist_ok=True)
    (root / "GENERATED.txt").write_text(NOTICE)
    for stream, (split, count) in enumerate((("train", train), ("val", val))):
        images = root / "images" / "100k" / split
        images.mkdir(parents=True, exist_ok=True)
        frames = []
        for index in range(count):
            scene = draw_scene(np.random.default_rng((seed, stream, index)))
            path = images / f"generated-{split}-{index:05d}.jpg"
            scene.image.save(path, quality=JPEG_QUALITY)
            frames.append(_as_frame(scene, path))
        (labels / f"det_{split}.json").write_text(json.dumps(frames) + "\n")


def _as_frame(scene: Scene, path: Path) -> dict[str, object]:
    return {
        "name": path.name,
        "attributes": {
            "weather": scene.street.weather,
            "scene": scene.street.scene,
            "timeofday": scene.street.timeofday,
        },
        "timestamp": TIMESTAMP,
        "labels": [
            {
                "id": f"{path.stem}-{number}",
                "category": label.category,
                "attributes": {"occluded": label.occluded, "truncated": label.truncated},
                "box2d": dict(zip(("x1", "y1", "x2", "y2"), label.box, strict=True)),
            }
            for number, label in enumerate(scene.labels)
        ],
    }
