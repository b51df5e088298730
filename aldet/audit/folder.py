"""An audit's folder. It has no batch.json, so that `select` does not take it for a batch."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from aldet.audit.labelled import Labelled
from aldet.audit.pictures import Shown, sheet
from aldet.audit.ranking import label_boxes
from aldet.audit.suspects import Suspect
from aldet.audit.tasks import write_tasks
from aldet.datasets.examine import validated
from aldet.labelling.batch import Batch, Pick, copy_names
from aldet.labelling.folder import copy_images
from aldet.labelling.pool import Pool
from aldet.report.text import write_csv

SHEET_SIZE, MOST_SHEETS = 20, 25
CORNERS = ["x1", "y1", "x2", "y2"]
COLUMNS = ["image", "rank", "score", "kind", "class", *CORNERS, "reason", "other_class"]
COLUMNS += [f"other_{name}" for name in CORNERS]


def write_table(path: Path, suspects: list[Suspect]) -> None:
    rows = [
        (
            *(each.image, rank, round(each.score, 4), each.kind),
            *(each.box.category, *each.box.corners, each.reason),
            *(each.other.category, *each.other.corners),
        )
        for rank, each in enumerate(suspects, 1)
    ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    write_csv(table.round({name: 1 for name in COLUMNS if name[-2:] in CORNERS}), path)


def write_review(
    folder: Path, labelled: Labelled, suspects: list[Suspect], images: int, url: str
) -> list[str]:
    """The copies, tasks and pictures of the worst `images`. Returns their names."""
    by_image = defaultdict(list)
    ranks: dict[str, int] = {}
    for rank, each in enumerate(suspects, 1):
        by_image[each.image].append(each)
        ranks.setdefault(each.image, rank)
    labels, worst = labelled.labels, list(by_image)[:images]
    place = {name: index for index, name in enumerate(labels.ids)}
    validated([labelled.frames[place[name]] for name in worst], "the suspected")
    pool, picks = Pool(labelled.root, {}, {name: labelled.root / name for name in worst}), []
    for name in worst:
        image, rows = (
            pool.open(name),
            np.arange(*np.searchsorted(labels.image, [place[name], place[name] + 1])),
        )
        boxes = label_boxes(labels, rows)
        picks.append(
            Pick(name, image.width, image.height, by_image[name][0].score, None, boxes, b"")
        )
    batch = Batch("audit", 0, labels.class_names, picks, [], [], scale=pool.scale)
    write_tasks(folder, batch, by_image, url, copy_images(folder / "images", batch, pool))

    shown = [
        Shown(
            ranks[p.image],
            by_image[p.image][0],
            folder / "images" / copy,
            (p.width, p.height),
            p.boxes,
        )
        for p, copy in zip(picks, copy_names(batch), strict=True)
    ]
    for page, first in enumerate(range(0, len(shown), SHEET_SIZE)[:MOST_SHEETS], 1):
        sheet(shown[first : first + SHEET_SIZE]).save(folder / f"suspects-{page}.jpg", quality=88)
    return worst
