"""A later labelling round against the first, through `aldet select` with no option for the model.

python -m benchmarks.rounds DATA_FOLDER

The first round starts from an empty store of features. The later one has the labels of the first
round's batch too, and the same pool.
"""

import argparse
import csv
import os
import tempfile
import time
from pathlib import Path

from aldet.datasets.splits import make_splits
from aldet.records.images import ImageSet
from aldet.study.preset import preset_settings
from benchmarks.default_detector import aldet, write_coco
from benchmarks.results import record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pool", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=100)
    given = parser.parse_args()
    settings = preset_settings("bccd")  # the data's own splits
    splits = make_splits(given.data, settings.data.classes, settings.split)
    images = ImageSet(given.data.absolute(), splits.manifest.pool[: given.batch + given.pool])
    ids = {Path(image.file).name: image.id for image in images.images}

    def labels_of(names: list[str], folder: Path) -> Path:
        some = images.only([ids[name] for name in names])
        return write_coco(folder, some, splits.labels["pool"].only(some.ids))

    with tempfile.TemporaryDirectory() as folder:
        work, seconds, options = Path(folder), {}, []
        os.environ["ALDET_FEATURES"] = str(work / "features")
        names = list(ids)[: given.batch]
        pool = labels_of(list(ids)[given.batch :], work / "pool").with_name("images")
        for name in ("first", "later"):
            options += ["--labels", str(labels_of(names, work / f"labels-{name}"))]
            out, began = work / "rounds" / name, time.perf_counter()
            print(aldet("select", *options, "--pool", pool, "--images", given.batch, "--out", out))
            seconds[name] = round(time.perf_counter() - began)
            with (out / "selected.csv").open(encoding="utf-8-sig") as file:
                names = [row["image"] for row in csv.DictReader(file)]
    ratio = round(seconds["first"] / seconds["later"], 1)
    sizes = {"pool": given.pool, "batch": given.batch}
    record("round", {"later_vs_first": ratio, "seconds": seconds} | sizes)


if __name__ == "__main__":
    main()
