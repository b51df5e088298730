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
from aldet.datasets.raw import Notes
from aldet.datasets.recognise import PRE_LABELS
from aldet.labelling import exports
from aldet.labelling.batch import Batch, copy_names
from aldet.labelling.pool import Pool
from aldet.labelling.staging import staged
from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.report.sheet import Tile, contact_sheet
from aldet.report.text import write_csv

SHEET_SIZE, MOST_SHEETS = 24, 10


def earlier_batches(out: Path, given: list[Path] | None, notes: Notes) -> dict[Path, Batch]:
    """By their folders, the earliest first. Unless they are `given`, those beside `out`."""
    beside = sorted(file.parent for file in out.parent.glob(f"[!.]*/{BATCH_FILE}"))
    batches = {}
    for folder in beside if given is None else given:
        if not (folder / BATCH_FILE).is_file():
            raise AldetError(f"{folder} has no {BATCH_FILE}. Give a folder that select wrote.")
        batches[folder] = load(folder / BATCH_FILE, Batch)
    batches = in_order(batches)
    for folder, batch in batches.items():
        notes.assumed[f"images were handed out in {folder.name}"] += len(batch.picks)
    return batches


def in_order(batches: dict[Path, Batch]) -> dict[Path, Batch]:
    def age(folder: Path) -> tuple[int, int, int, str]:
        batch = batches[folder]
        return batch.number, len(batch.labels), len(folder.name), folder.name  # round9, round10

    return {folder: batches[folder] for folder in sorted(batches, key=age)}


@contextmanager
def new_folder(out: Path, pool: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a scratch folder that becomes `out` if the block succeeds, and one for its work."""
    if out.is_relative_to(pool):
        raise AldetError(f"{out} is inside the pool, where it would be selected from. Move it out.")
    with staged(out) as (scratch, work):
        scratch.mkdir()
        yield scratch, work


def write_batch(folder: Path, batch: Batch, pool: Pool, url: str) -> None:
    """All but batch.json, which waits for the status."""
    rows = [
        (p.image, n, p.score, p.expected_boxes, len(p.boxes)) for n, p in enumerate(batch.picks, 1)
    ]
    columns = ["image", "rank", "score", "expected_boxes", "pre_labels"]
    table = pd.DataFrame(rows, columns=columns).astype({"score": float, "expected_boxes": float})
    table["held_out"] = [str(pick.held_out).lower() for pick in batch.picks]
    if pool.frames:
        table["video"] = [pick.video or "" for pick in batch.picks]
        table["seconds"] = [f"{pick.seconds:.3f}" if pick.video else "" for pick in batch.picks]
    write_csv(table, folder / "selected.csv")
    write_csv(
        pd.DataFrame(batch.skipped, columns=["image", "reason", "detail"]), folder / "skipped.csv"
    )
    digests = copy_images(folder / "images", batch, pool)
    _draw_sheets(folder, batch, pool.root)
    coco_file, cvat_file = (folder / name for name in PRE_LABELS)
    coco_file.write_text(json.dumps(exports.coco(batch)))
    cvat_file.write_bytes(exports.cvat(batch))
    tasks = exports.label_studio_tasks(batch, url, digests)
    (folder / "label-studio-tasks.json").write_text(json.dumps(tasks))
    (folder / "label-studio-config.xml").write_bytes(exports.label_studio_config(batch))


def local_files_url(out: Path) -> str:
    """For a Label Studio whose document root is the folder that holds the batches."""
    return f"/data/local-files/?d={quote(out.name)}/images/"


def copy_images(folder: Path, batch: Batch, pool: Pool) -> list[str]:
    """Returns the digests of each image and its copy."""
    digests = {}
    named = zip(batch.picks, copy_names(batch), strict=True)
    for pick, name in sorted(named, key=lambda pair: pair[0].image):  # frames in order of time
        source, copy = pool.root / pick.image, folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if frame := pool.frames.get(pick.image):
            copy.write_bytes(frame.read(pool.root))
            source = copy
        # A browser would show 10 or 12 bits in a 16-bit file as nearly black.
        elif copy.suffix == source.suffix and not pool.open(pick.image).scale:
            shutil.copyfile(source, copy)
        else:
            Image.fromarray(pixels.load(source, [pick.width, pick.height], batch.scale)).save(copy)
        digests[pick.image] = " ".join(dict.fromkeys(map(pixels.file_digest, (source, copy))))
    return [digests[pick.image] for pick in batch.picks]


def _draw_sheets(folder: Path, batch: Batch, pool: Path) -> None:
    tiles = []
    for rank, (pick, copy) in enumerate(zip(batch.picks, copy_names(batch), strict=True), 1):
        path, caption = pool / pick.image, pick.image
        if pick.video:
            path, caption = folder / "images" / copy, f"{pick.seconds:.1f} s of {pick.video}"
        number = f"{rank}. (held out)" if pick.held_out else f"{rank}."
        tiles.append(Tile(path, pick.width, f"{number} {caption}", pick.boxes, batch.scale))
    title = f"Chosen by {batch.method}. Any boxes are a model's predictions."
    for page, first in enumerate(range(0, len(tiles), SHEET_SIZE)[:MOST_SHEETS], 1):
        name = "contact-sheet.jpg" if page == 1 else f"contact-sheet-{page}.jpg"
        sheet = contact_sheet(tiles[first : first + SHEET_SIZE], title, batch.classes)
        sheet.save(folder / name, quality=88)
