"""A batch's folder: written whole or not at all, and never over another."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from PIL import Image

from aldet.datasets import pixels
from aldet.datasets.locate import BATCH_FILE
from aldet.datasets.recognise import PRE_LABELS
from aldet.labelling import exports
from aldet.labelling.batch import Batch
from aldet.records.errors import AldetError
from aldet.records.files import remove, save
from aldet.records.workspace import exclusive
from aldet.report.sheet import Tile, contact_sheet
from aldet.report.text import write_csv

SHEET_SIZE, MOST_SHEETS = 24, 10


@contextmanager
def new_folder(out: Path, pool: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a scratch folder that becomes `out` if the block succeeds, and one for its work.

    After an interruption, the work waits beside `out` for the same command.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise AldetError(f"{out} exists, and a batch is never overwritten. Give a new --out.")
    if out.is_relative_to(pool):
        raise AldetError(f"{out} is inside the pool, where it would be selected from. Move it out.")
    unfinished = out.with_name(f".partial-{out.name}")
    scratch, work = unfinished / "batch", unfinished / "work"
    with exclusive(unfinished / "lock", f"Another selection is writing {out}."):
        remove(scratch)
        scratch.mkdir()
        try:
            yield scratch, work
            scratch.rename(out)
            remove(work)
        finally:
            worth_keeping = any(path.is_file() for path in work.rglob("*"))
            remove(scratch if worth_keeping else unfinished)


def write_batch(folder: Path, batch: Batch, pool: Path, url: str, coco_ids: dict[str, int]) -> None:
    save(folder / BATCH_FILE, batch)
    rows = [
        (p.image, n, p.score, p.expected_boxes, len(p.boxes)) for n, p in enumerate(batch.picks, 1)
    ]
    columns = ["image", "rank", "score", "expected_boxes", "pre_labels"]
    table = pd.DataFrame(rows, columns=columns).astype({"score": float, "expected_boxes": float})
    write_csv(table, folder / "selected.csv")
    write_csv(
        pd.DataFrame(batch.skipped, columns=["image", "reason", "detail"]), folder / "skipped.csv"
    )
    digests = _copy_images(folder / "images", batch, pool)
    _draw_sheets(folder, batch, pool)
    coco_file, cvat_file = (folder / name for name in PRE_LABELS)
    coco_file.write_text(json.dumps(exports.coco(batch, coco_ids)))
    cvat_file.write_bytes(exports.cvat(batch))
    tasks = exports.label_studio_tasks(batch, url, digests)
    (folder / "label-studio-tasks.json").write_text(json.dumps(tasks))
    (folder / "label-studio-config.xml").write_bytes(exports.label_studio_config(batch))


def local_files_url(out: Path) -> str:
    """For a Label Studio whose document root is the folder that holds the batches."""
    return f"/data/local-files/?d={quote(out.name)}/images/"


def _copy_images(folder: Path, batch: Batch, pool: Path) -> list[str]:
    """Returns the digests of each image and its copy."""
    digests = []
    for pick in batch.picks:
        source, copy = pool / pick.image, folder / exports.copy_name(pick)
        if copy.exists():
            raise AldetError(f"{source} would be copied as {copy.name}, as another is. Rename it.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if copy.suffix == source.suffix:
            shutil.copyfile(source, copy)
        else:
            Image.fromarray(pixels.load(source, [pick.width, pick.height])).save(copy)
        digests.append(" ".join(dict.fromkeys(map(pixels.file_digest, (source, copy)))))
    return digests


def _draw_sheets(folder: Path, batch: Batch, pool: Path) -> None:
    tiles = [
        Tile(pool / pick.image, pick.width, f"{rank}. {pick.image}", pick.boxes)
        for rank, pick in enumerate(batch.picks, 1)
    ]
    title = f"Chosen by {batch.method}. Any boxes are a model's predictions."
    for page, first in enumerate(range(0, len(tiles), SHEET_SIZE)[:MOST_SHEETS], 1):
        name = "contact-sheet.jpg" if page == 1 else f"contact-sheet-{page}.jpg"
        contact_sheet(tiles[first : first + SHEET_SIZE], title).save(folder / name, quality=88)
