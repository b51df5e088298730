"""Selecting, scoring and predicting from Python. The docs of each command give the arguments."""

import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aldet.acquisition.strategies import find_strategy
from aldet.datasets.classes import match_classes
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.frames import closing_videos
from aldet.datasets.raw import ClassNumbers, ImageIds, RowLayout
from aldet.datasets.recognise import RawData
from aldet.detectors.predict import detect
from aldet.labelling import detected
from aldet.labelling.batch import Batch
from aldet.labelling.boxes import named_boxes
from aldet.labelling.classes import settle_classes, standing_classes
from aldet.labelling.defaults import FPS, MIN_CONFIDENCE, MIN_GAP, NEAR
from aldet.labelling.detected import Detected
from aldet.labelling.exclusions import exclude_frames, exclude_known
from aldet.labelling.filling import fill
from aldet.labelling.folder import earlier_batches, local_files_url, new_folder, write_batch
from aldet.labelling.labelled import TrainingSet, labels_digest, read_rounds, training_set
from aldet.labelling.models import ModelChoice, get_model
from aldet.labelling.named_classes import named_classes
from aldet.labelling.notes import Listener, LiveNotes
from aldet.labelling.pool import Pool, list_pool
from aldet.labelling.ranking import Scorer, rank
from aldet.labelling.staging import refuse_existing, staged
from aldet.plugins import load_plugins
from aldet.records.budget import PER_BOX, PER_IMAGE, Budget, Prices
from aldet.records.errors import AldetError
from aldet.round.copies import Known
from aldet.round.exclusions import LOOKALIKE

__all__ = ["AldetError", "Batch", "Detected", "predict", "score", "select"]

Place = str | Path
Places = Place | Sequence[Place]

# The budgets that `score` gives to strategies that put a batch together
SCORED_BY_BOXES, SCORED_BY_IMAGES = Budget(2000, PER_BOX), Budget(200)


def score(
    pool: Place,
    *,
    labels: Places = (),
    classes: Places = (),
    fps: float = FPS,
    detections: Place | None = None,
    model: Place | None = None,
    detector: Place | None = None,
    strategy: str | None = None,
    params: Place | None = None,
    plugin: Place | None = None,
    image_folders: Places = (),
    class_map: Mapping[str, str] | None = None,
    detector_classes: Place | None = None,
    class_numbers: ClassNumbers | None = None,
    image_ids: ImageIds | None = None,
    rows: RowLayout | None = None,
    seed: int = 0,
) -> dict[str, float]:
    """Each unlabelled image's score by its path within `pool`, best first. Writes nothing."""
    reading = DetectionOptions(
        class_map or {}, _path(detector_classes), class_numbers, image_ids, rows
    )
    choice = _choice(model, detector, params, plugin, class_map, seed)
    scorer = Scorer(strategy, choice, _path(detections), reading)
    notes, named = LiveNotes(), named_classes(classes)
    rounds = read_rounds(_paths(labels), _paths(image_folders), {}, _place(pool), notes)
    rounds, declared = settle_classes(rounds, [], reading.class_map, notes, named)
    folder, _ = _open(pool, fps, rounds, {}, NEAR, MIN_GAP, notes)
    # Only a detector can estimate boxes, and a strategy that asks none has no use for them.
    asks_model = find_strategy(strategy or "recommended").utility.asks_model
    by_boxes = asks_model and (labels or model or detections or not strategy)
    budget = SCORED_BY_BOXES if by_boxes else SCORED_BY_IMAGES
    with tempfile.TemporaryDirectory() as work, closing_videos():
        ranking = rank(scorer, folder, rounds, declared, budget, notes, Path(work), None)
    return ranking.scores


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
    classes: Places = (),
    fps: float = FPS,
    detections: Place | None = None,
    model: Place | None = None,
    detector: Place | None = None,
    strategy: str | None = None,
    params: Place | None = None,
    plugin: Place | None = None,
    image_folders: Places = (),
    class_map: Mapping[str, str] | None = None,
    detector_classes: Place | None = None,
    class_numbers: ClassNumbers | None = None,
    image_ids: ImageIds | None = None,
    rows: RowLayout | None = None,
    earlier: Places | None = None,
    near: float = NEAR,
    min_gap: float = MIN_GAP,
    min_confidence: float = MIN_CONFIDENCE,
    image_url: str | None = None,
    seed: int = 0,
    on_note: Listener | None = None,
) -> Batch:
    """Write the next batch to the new folder `out`, for `images`, `boxes` or `money`.

    `earlier` are the batches already handed out: by default, those beside `out`.
    `on_note` is called with each of the batch's notes as it arises.
    """
    budget = _budget(images, boxes, money, Prices(price_image, price_box))
    if not (0 <= near <= 1 and 0 <= min_confidence <= 1):
        raise AldetError("--near and --min-confidence must be from 0 to 1.")
    if not 0 <= min_gap < math.inf:
        raise AldetError("--min-gap must be 0 seconds or more.")
    reading = DetectionOptions(
        class_map or {}, _path(detector_classes), class_numbers, image_ids, rows
    )
    choice = _choice(model, detector, params, plugin, class_map, seed)
    scorer = Scorer(strategy, choice, _path(detections), reading)
    notes, out = LiveNotes(listener=on_note), Path(out).expanduser().resolve()
    batches = earlier_batches(out, None if earlier is None else _paths(earlier), notes)
    before = list(batches.values())
    named = standing_classes(named_classes(classes), before)
    with new_folder(out, _place(pool)) as (scratch, work), closing_videos():
        rounds = read_rounds(_paths(labels), _paths(image_folders), batches, _place(pool), notes)
        rounds, declared = settle_classes(rounds, before, reading.class_map, notes, named)
        folder, known = _open(pool, fps, rounds, batches, near, min_gap, notes)
        trained = scratch / "model.safetensors"
        ranking = rank(scorer, folder, rounds, declared, budget, notes, work, trained)
        picks, passed = fill(folder, ranking, known, near, budget, min_confidence)
        if not picks:
            raise _nothing_left(pool, folder)
        skipped = folder.skipped + [each for each in passed if each.reason != LOOKALIKE]
        put_last = sum(each.reason == LOOKALIKE for each in passed)
        notes.assumed["images look like another, and went to the end of the order"] = put_last
        batch = Batch(
            ranking.method,
            seed,
            declared.names or ranking.offered,
            picks,
            skipped,
            notes.tell(),
            labels=[labels_digest(data) for data in rounds],
            class_ids=declared.ids,
            scale=folder.scale,
            named_classes=list(match_classes(named.names, declared.names, {}).values()),
        )
        url = image_url.rstrip("/") + "/" if image_url else local_files_url(out)
        write_batch(scratch, batch, folder, url)
    return batch


def predict(
    pool: Place,
    out: Place,
    *,
    labels: Places = (),
    classes: Places = (),
    fps: float = FPS,
    model: Place | None = None,
    detector: Place | None = None,
    params: Place | None = None,
    plugin: Place | None = None,
    image_folders: Places = (),
    class_map: Mapping[str, str] | None = None,
    format: str | None = None,
    save_model: Place | None = None,
    seed: int = 0,
    on_note: Listener | None = None,
) -> Detected:
    """Write the detections in every image of `pool` to the new file or folder `out`."""
    choice = _choice(model, detector, params, plugin, class_map, seed)
    notes, named = LiveNotes(listener=on_note), named_classes(classes)
    out, keep = Path(out).expanduser().resolve(), _path(save_model)
    as_yolo = detected.output_format(out, format) == "yolo"
    if named.names and not (labels or model or detector):
        choice = replace(choice, model=choice.pretrained)
    if not labels and not choice.model:
        raise AldetError(
            "Give --labels to train a model, or a trained one as --model, or --classes that the "
            "pretrained detector knows."
        )
    if keep:
        detected.check_model_file(keep.resolve(), out)
    with staged(out) as (scratch, work), closing_videos():
        rounds = read_rounds(_paths(labels), _paths(image_folders), {}, _place(pool), notes)
        rounds, declared = settle_classes(rounds, [], choice.class_map, notes, named)
        folder = list_pool(Path(pool).expanduser(), fps, notes)
        if as_yolo:
            detected.check_yolo_names(folder.paths)
        labelled = TrainingSet.empty()
        if not choice.model:
            labelled = training_set(rounds, declared.names, notes)
        for image in labelled.images.images:
            folder.widen_scale(image.scale)
        images = folder.readable()
        labelled = replace(labelled, images=folder.on_scale(labelled.images))
        needing_nothing = find_strategy("random")
        notes.tell()
        used, own = get_model(
            choice, needing_nothing, labelled, images, declared.names, notes, work
        )
        notes.tell()
        pairs = zip(detect(used, images, choice.scratch(work)), images.images, strict=True)
        boxes = [named_boxes(own.detections(d), own.names, image) for d, image in pairs]
        found = Detected(
            images.images, boxes, own.names, declared.ids, folder.skipped, notes.tell()
        )
        (detected.write_yolo if as_yolo else detected.write_coco)(scratch, found)
        if keep:
            refuse_existing(keep)
            used.checkpoint.save(keep)
    return found


def _choice(
    model: Place | None,
    detector: Place | None,
    params: Place | None,
    plugin: Place | None,
    class_map: Mapping[str, str] | None,
    seed: int,
) -> ModelChoice:
    if plugin:
        load_plugins(Path(plugin).expanduser())
    return ModelChoice(_name(model), _name(detector), _path(params), class_map or {}, seed)


def _name(place: Place | None) -> str | None:
    """A path, a hub name or a family's name. As a Path, ./yolo would turn into the last."""
    if isinstance(place, Path):
        return str(place.expanduser().absolute())
    return os.path.expanduser(place) if place else None  # noqa: PTH111


def _budget(images: int | None, boxes: int | None, money: float | None, prices: Prices) -> Budget:
    units = [(images, PER_IMAGE), (boxes, PER_BOX), (money, prices)]
    given = [Budget(amount, unit) for amount, unit in units if amount is not None]
    if len(given) != 1 or not 0 < given[0].amount < math.inf:
        raise AldetError("Give one budget above 0: --images, --boxes or --money.")
    valid = all(0 <= price < math.inf for price in (prices.image, prices.box))
    if not valid or (money is None) == bool(prices.image or prices.box):
        raise AldetError("Give --money together with --price-image or --price-box, of 0 or more.")
    if given[0].amount < given[0].prices.of(1, 1.0):
        raise AldetError("That budget does not pay for one image. Raise it.")
    return given[0]


def _open(
    pool: Place,
    fps: float,
    rounds: list[RawData],
    batches: dict[Path, Batch],
    near: float,
    min_gap: float,
    notes: LiveNotes,
) -> tuple[Pool, Known]:
    """The pool without what is labelled or handed out, and the images that are."""
    folder = list_pool(Path(pool).expanduser(), fps, notes)
    labelled = [frame for data in rounds for frame in data.frames]
    known = exclude_known(folder, [f.path for f in labelled if f.path], batches, resaved=near > 0)
    exclude_frames(folder, known, (frame.name for frame in labelled), min_gap)
    if not folder.paths:
        raise _nothing_left(pool, folder)
    return folder, known


def _nothing_left(pool: Place, folder: Pool) -> AldetError:
    remedy = "Add images or videos, or lower --min-gap." if folder.frames else "Add images."
    return AldetError(f"Every image in {pool} is labelled, handed out or unreadable. {remedy}")


def _place(pool: Place) -> Path:
    return Path(pool).expanduser().resolve()


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place).expanduser()


def _paths(places: Places) -> list[Path]:
    listed = [places] if isinstance(places, str | Path) else places
    return [Path(place).expanduser().absolute() for place in listed]
