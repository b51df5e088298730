"""The default detector's AP50 from random labelled images, through `predict` and `evaluate`.

python -m benchmarks.default_detector voc DATA_FOLDER --seeds 0,1,2
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aldet.datasets.splits import make_splits
from aldet.records.boxes import xywh
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.study.preset import preset_settings
from benchmarks.results import FILE, record

WHOLE = {"test": 1000, "pool": None}  # whatever sizes a preset cuts its splits to


@dataclass(frozen=True)
class Row:
    labelled: int
    preset: str  # whose splits and classes are used
    test_on: str = "test"
    hide_names: bool = False  # so that no class is one that COCO knows


ROWS = {
    "voc": Row(300, "bccd"),  # that preset takes a data set's own splits as they are
    "voc-unknown": Row(300, "bccd", hide_names=True),
    "aquarium": Row(100, "bccd", test_on="val"),
    "bdd100k": Row(640, "bdd100k-boxes"),
    "bccd": Row(56, "bccd"),
}


def write_coco(folder: Path, images: ImageSet, labels: Labels) -> Path:
    """Links to the images, and their labels."""
    (folder / "images").mkdir(parents=True)
    listed = []
    for number, image in enumerate(images.images):
        (folder / "images" / Path(image.file).name).symlink_to(images.root / image.file)
        size = {"width": image.width, "height": image.height}
        listed.append({"id": number, "file_name": Path(image.file).name} | size)
    annotations = [
        {
            "id": row,
            "image_id": int(labels.image[row]),
            "category_id": int(labels.classes[row]),
            "bbox": box,
            "iscrowd": int(labels.crowd[row]),
            "attributes": {"difficult": bool(labels.difficult[row])},
        }
        for row, box in enumerate(xywh(labels.boxes).tolist())
    ]
    categories = [{"id": n, "name": name} for n, name in enumerate(labels.class_names)]
    content = {"images": listed, "annotations": annotations, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(content))
    return folder / "labels.json"


def aldet(*arguments: object) -> str:
    command = [sys.executable, "-m", "aldet", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def measure(row: Row, data: Path, seed: int, work: Path) -> dict[str, Any]:
    settings = preset_settings(row.preset, {"split": WHOLE | {"test_on": row.test_on}})
    splits = make_splits(data, settings.data.classes, settings.split)
    labels = splits.labels
    if row.hide_names:
        names = [f"class {n}" for n in range(len(splits.manifest.classes))]
        labels = {split: replace(each, class_names=names) for split, each in labels.items()}
    pool, judged = splits.manifest.pool, labels["test"]
    drawn = np.sort(np.random.default_rng(seed).permutation(len(pool))[: row.labelled])
    chosen = ImageSet(data, [pool[index] for index in drawn])
    skipped = [judged.class_names.index(name) for name in settings.evaluate.skip_classes]
    judged = judged.keep_boxes(~np.isin(judged.classes, skipped))

    train = write_coco(work / "train", chosen, labels["pool"].only(chosen.ids))
    test = write_coco(work / "test", ImageSet(data, splits.manifest.test), judged)
    found, began = work / "detections.json", time.perf_counter()
    options = ["--labels", train, "--pool", work / "test/images", "--out", found, "--seed", seed]
    print(aldet("predict", *options, "--save-model", work / "model.safetensors"))
    seconds = round(time.perf_counter() - began)
    result = json.loads(aldet("evaluate", test, found, "--json"))
    rounded = {kind: round(value, 4) for kind, value in result["dap"].items()}
    classes = {name: round(each["ap50"], 3) for name, each in result["classes"].items()}
    scores = {key: round(result[key], 4) for key in ("ap50", "ap")}
    return scores | {
        "images": len(judged.ids),
        "seconds": seconds,
        "dap": rounded,
        "classes": classes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--keep", type=Path, help="a new folder for the models and detections")
    given = parser.parse_args()
    for seed in given.seeds.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            work = (given.keep or Path(scratch)) / f"{given.row}-{seed}"
            result = measure(ROWS[given.row], given.data.absolute(), int(seed), work)
        section = f"default_detector.{given.row}"
        runs = json.loads(FILE.read_text()).get(section, {}).get("seeds", {}) | {seed: result}
        mean = np.mean([run["ap50"] for run in runs.values()])
        record(section, {"ap50": round(float(mean), 4), "seeds": runs})


if __name__ == "__main__":
    main()
