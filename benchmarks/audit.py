"""How many planted label errors `aldet audit` finds, beside cleanlab's ObjectLab.

python -m benchmarks.audit aquarium DATA_FOLDER WORK_FOLDER

WORK_FOLDER keeps the cross-validation's detections, so a second run trains nothing.
"""

import argparse
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aldet.audit.api import audit
from aldet.audit.from_file import read_found
from aldet.audit.labelled import read_labelled
from aldet.audit.suspects import DOUBLED, KINDS
from aldet.datasets.classes import class_map
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.examine import describe, validated
from aldet.datasets.raw import Notes
from aldet.datasets.recognise import PRE_LABELS, read_labels
from aldet.datasets.siblings import find_siblings
from aldet.datasets.table import tabulate
from aldet.records.boxes import Floats, Ints
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from benchmarks.default_detector import aldet, write_coco
from benchmarks.objectlab import Knobs, ObjectLab, Planting
from benchmarks.planting import plant
from benchmarks.results import record

IMAGES = {"voc": 500, "aquarium": 320}  # the first of the training split
TUNING = 0.3  # of the images
REPLANTINGS = 10
RECALLS = (0.5, 0.75)


@dataclass(frozen=True)
class Data:
    images: ImageSet
    clean: Labels
    tuning: list[int]  # the images on which both methods were tuned
    reported: list[int]  # the others

    @classmethod
    def read(cls, folder: Path, count: int) -> Data:
        data = read_labels(folder)
        frames = validated(data.split("train")[:count], "the labelled")
        clean = tabulate(frames, class_map("data", frames, data.classes.names), Notes())
        groups = find_siblings(frames).groups
        order = np.argsort(np.random.default_rng(0).permutation(len(frames))[groups], kind="stable")
        tuning = np.isin(groups, groups[order[: round(TUNING * len(frames))]])
        parts = (np.flatnonzero(part).tolist() for part in (tuning, ~tuning))
        return cls(ImageSet(folder, describe(frames, folder)), clean, *parts)

    def planting(self, seed: int) -> Planting:
        sizes = np.array([(image.width, image.height) for image in self.images.images], float)
        return plant(self.clean, sizes, [self.tuning, self.reported], seed)

    def suspicion(self, out: Path) -> Floats:
        """(M,) from an audit's folder: higher for an image that comes earlier in the list."""
        listed = pd.read_csv(out / "suspects.csv").groupby("image")["rank"].min()
        names = [Path(image.file).name for image in self.images.images]
        return np.array([1 / listed.get(name, np.inf) for name in names])


def measured(suspicion: Floats, kinds: list[str]) -> dict[str, float]:
    """Of one ranking. An unspoilt image has the kind "". Ties are broken at random."""
    shuffled = np.random.default_rng(0).permutation(len(kinds))
    ranked = np.array(kinds)[shuffled[np.argsort(-suspicion[shuffled], kind="stable")]]
    values = {"spoilt": int((ranked != "").sum())}
    first = ranked[: values["spoilt"]]
    by_kind = {f"found {kind}": (first == kind).sum() / max(1, kinds.count(kind)) for kind in KINDS}
    plain = _quality(np.flatnonzero(ranked[ranked != DOUBLED]))  # ObjectLab seeks no such errors
    without = {f"{name}, without doubled": value for name, value in plain.items()}
    return values | _quality(np.flatnonzero(ranked)) | by_kind | without


def _quality(places: Ints) -> dict[str, float]:
    """From the places of the spoilt images in the ranking, counted from 0."""
    found = np.arange(1, len(places) + 1)
    alarms = {
        f"false alarms at {recall:.0%}": (places + 1 - found)[found >= recall * len(found)][0]
        for recall in RECALLS
    }
    precision = (places < len(places)).mean()
    return {"precision": precision, "average precision": (found / (places + 1)).mean()} | alarms


def mean_of(suspicions: Floats, plantings: list[Planting], part: list[int]) -> dict[str, float]:
    """`suspicions` is (plantings, images of the part)."""
    runs = [
        measured(suspicion, [kinds.get(image, "") for image in part])
        for suspicion, (_, kinds) in zip(suspicions, plantings, strict=True)
    ]
    return {name: round(float(np.mean([run[name] for run in runs])), 3) for name in runs[0]}


def measure(data: Data, work: Path) -> dict[str, Any]:
    plantings = [data.planting(seed) for seed in range(1 + REPLANTINGS)]
    spoilt, detections = work / "spoilt/labels.json", work / "trained" / PRE_LABELS[0]
    if not spoilt.is_file():
        write_coco(spoilt.parent, data.images, plantings[0][0])
    if not detections.is_file():
        print(aldet("audit", spoilt, "--out", detections.parent))
    ours = []
    for labels, _ in plantings:
        with tempfile.TemporaryDirectory() as scratch:
            file, out = write_coco(Path(scratch, "data"), data.images, labels), Path(scratch, "out")
            audit(file, out, detections=detections, images=1)
            ours.append(data.suspicion(out)[data.reported])

    labelled = read_labelled([spoilt], [], {}, work / "unused", False, Notes())
    found = read_found(detections, labelled, DetectionOptions(), Notes())
    tuner = ObjectLab(data.clean, plantings, found, data.tuning)
    knobs = tuner.tuned(lambda each: mean_of(each, plantings, data.tuning)["average precision"])
    rival = ObjectLab(data.clean, plantings, found, data.reported)
    methods = {
        "aldet": np.array(ours),
        "ObjectLab": rival.suspicion(Knobs()),
        "ObjectLab, tuned": rival.suspicion(knobs),
    }
    rows = {"planted before training": slice(1), "planted anew": slice(1, None)}
    results = {
        row: {
            name: mean_of(each[part], plantings[part], data.reported)
            for name, each in methods.items()
        }
        for row, part in rows.items()
    }
    sizes = {"tuning images": len(data.tuning), "reported images": len(data.reported)}
    return sizes | results | {"cleanlab": version("cleanlab"), "tuned to": vars(knobs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=IMAGES)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--images", type=int, help=f"by default, {IMAGES}")
    given = parser.parse_args()
    data = Data.read(given.data.absolute(), given.images or IMAGES[given.name])
    record(f"audit.{given.name}", measure(data, given.work.absolute()))


if __name__ == "__main__":
    main()
