"""Scoring and selecting from Python. docs/labelling.md describes the arguments."""

import math
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aldet.datasets.locate import BATCH_FILE
from aldet.datasets.pixels import UNREADABLE
from aldet.datasets.raw import Notes
from aldet.datasets.recognise import RawData
from aldet.labelling.batch import Batch, fill
from aldet.labelling.defaults import MIN_CONFIDENCE, NEAR
from aldet.labelling.folder import local_files_url, new_folder, write_batch
from aldet.labelling.labelled import read_rounds
from aldet.labelling.lookalikes import Lookalikes, signature
from aldet.labelling.pool import Pool, list_pool
from aldet.labelling.scoring import Scorer, rank
from aldet.records.budget import PER_BOX, PER_IMAGE, Budget, Prices
from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.records.progress import track

__all__ = ["AldetError", "Batch", "score", "select"]

Place = str | Path
Places = Place | Sequence[Place]

LABELLED = "already labelled"
SCORED_FOR = Budget(2000, PER_BOX)  # by strategies that put a batch together


def score(
    pool: Place,
    *,
    labels: Places = (),
    detections: Place | None = None,
    model: Place | None = None,
    strategy: str | None = None,
    params: Place | None = None,
    image_folders: Places = (),
    seed: int = 0,
) -> dict[str, float]:
    """Each unlabelled image's score by its path within `pool`, best first. Writes nothing."""
    scorer = Scorer(_path(detections), _path(model), strategy, _path(params), seed)
    notes = Notes()
    folder, rounds = _open(pool, labels, image_folders, notes)
    with tempfile.TemporaryDirectory() as work:
        ranking = rank(scorer, folder, rounds, SCORED_FOR, notes, Path(work), None)
    return {name: ranking.scores[name] for name in ranking.names}


def select(
    pool: Place,
    out: Place,
    *,
    images: int | None = None,
    boxes: int | None = None,
    money: float | None = None,
    price_image: float = 0,
    price_box: float = 0,
    labels: Places = (),
    detections: Place | None = None,
    model: Place | None = None,
    strategy: str | None = None,
    params: Place | None = None,
    image_folders: Places = (),
    earlier: Places | None = None,
    near: float = NEAR,
    min_confidence: float = MIN_CONFIDENCE,
    image_url: str | None = None,
    seed: int = 0,
) -> Batch:
    """Write the next batch to the new folder `out`, for `images`, `boxes` or `money`.

    `earlier` are the batches already handed out: by default, those beside `out`.
    """
    budget = _budget(images, boxes, money, Prices(price_image, price_box))
    if not (0 <= near <= 1 and 0 <= min_confidence <= 1):
        raise AldetError("--near and --min-confidence must be from 0 to 1.")
    scorer = Scorer(_path(detections), _path(model), strategy, _path(params), seed)
    notes, out = Notes(), Path(out).expanduser().resolve()
    beside = sorted(file.parent for file in out.parent.glob(f"[!.]*/{BATCH_FILE}"))
    handed_out = beside if earlier is None else _paths(earlier)
    with new_folder(out, Path(pool).expanduser().resolve()) as (scratch, work):
        folder, rounds = _open(pool, labels, image_folders, notes, handed_out)
        known = _known(rounds, handed_out, near, notes)
        ranking = rank(scorer, folder, rounds, budget, notes, work, scratch / "model.safetensors")
        picks, skipped = fill(folder, ranking, known, budget, min_confidence)
        if not picks:
            raise AldetError(
                f"Every image in {pool} is labelled, handed out, unreadable or nearly the same as "
                "another. Add images, or lower --near."
            )
        labelled = (box.category for data in rounds for f in data.frames for box in f.boxes)
        classes = list(dict.fromkeys([*ranking.classes, *labelled]))
        batch = Batch(ranking.method, seed, classes, picks, folder.skipped + skipped, notes.lines())
        url = image_url.rstrip("/") + "/" if image_url else local_files_url(out)
        write_batch(scratch, batch, folder.root, url, _coco_ids(rounds))
    return batch


def _budget(images: int | None, boxes: int | None, money: float | None, prices: Prices) -> Budget:
    units = [(images, PER_IMAGE), (boxes, PER_BOX), (money, prices)]
    given = [Budget(amount, unit) for amount, unit in units if amount is not None]
    if len(given) != 1 or not 0 < given[0].amount < math.inf:
        raise AldetError("Give one budget above 0: --images, --boxes or --money.")
    sound = all(0 <= price < math.inf for price in (prices.image, prices.box))
    if not sound or (money is None) == bool(prices.image or prices.box):
        raise AldetError("Give --money together with --price-image or --price-box, of 0 or more.")
    if given[0].amount < given[0].prices.of(1, 1.0):
        raise AldetError("That budget does not pay for one image. Raise it.")
    return given[0]


def _open(
    pool: Place, labels: Places, image_folders: Places, notes: Notes, batches: Sequence[Path] = ()
) -> tuple[Pool, list[RawData]]:
    folder = list_pool(Path(pool).expanduser(), notes)
    rounds = read_rounds(_paths(labels), _paths(image_folders), [*batches], folder.root, notes)
    labelled = {f.path.resolve() for data in rounds for f in data.frames if f.path}
    for name in [name for name, path in folder.paths.items() if path in labelled]:
        folder.skip(name, LABELLED)
    return folder, rounds


def _known(rounds: list[RawData], batches: list[Path], near: float, notes: Notes) -> Lookalikes:
    known = Lookalikes(near)
    paths = [frame.path for data in rounds for frame in data.frames if frame.path]
    for path in track(paths, "reading labelled images", len(paths)):
        with suppress(*UNREADABLE):  # training reports those that it needs
            known.add(signature(path), path.name, LABELLED)
    for folder in batches:
        if not (folder / BATCH_FILE).is_file():
            raise AldetError(f"{folder} has no {BATCH_FILE}. Give a folder that select wrote.")
        picks = load(folder / BATCH_FILE, Batch).picks
        notes.assumed[f"images were handed out in {folder.name}"] += len(picks)
        for pick in picks:
            known.add(pick.signature, f"{folder.name}/{pick.image}", "handed out earlier")
    return known


def _coco_ids(rounds: list[RawData]) -> dict[str, int]:
    ids = next((data.notes.class_ids for data in rounds if data.format == "COCO"), {})
    return {name: int(key) for key, name in ids.items() if key.isdigit()}


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place).expanduser()


def _paths(places: Places) -> list[Path]:
    listed = [places] if isinstance(places, str | Path) else places
    return [Path(place).expanduser().absolute() for place in listed]
