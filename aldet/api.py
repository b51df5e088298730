"""Selecting, scoring, predicting and the status. The docs of each command give the arguments."""

import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aldet.acquisition.strategies import find_strategy
from aldet.audit.api import Audit, audit
from aldet.datasets.classes import match_classes
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.frames import closing_videos
from aldet.datasets.locate import BATCH_FILE
from aldet.datasets.raw import ClassNumbers, ImageIds, Notes, RowLayout
from aldet.detectors.predict import detect
from aldet.export.rounds import find_batches
from aldet.labelling import detected
from aldet.labelling.arguments import (
    Place,
    Places,
    as_path,
    as_paths,
    model_choice,
    one_budget,
    resolved,
)
from aldet.labelling.batch import Batch, Inputs, Pick
from aldet.labelling.boxes import named_boxes
from aldet.labelling.classes import settle_classes, standing_classes
from aldet.labelling.composing import Wishes, compose
from aldet.labelling.defaults import FPS, MIN_GAP, NEAR
from aldet.labelling.detected import Detected
from aldet.labelling.exclusions import exclude_frames, exclude_known
from aldet.labelling.folder import earlier_batches, local_files_url, new_folder, write_batch
from aldet.labelling.history import History, read_history
from aldet.labelling.labelled import TrainingSet, labels_digest, read_rounds, training_set
from aldet.labelling.looking import keep_detector, look
from aldet.labelling.models import get_model
from aldet.labelling.named_classes import named_classes
from aldet.labelling.notes import Listener, LiveNotes
from aldet.labelling.pool import Pool, list_pool
from aldet.labelling.ranking import Scorer, rank
from aldet.labelling.staging import refuse_existing, staged
from aldet.plugins import load_plugins
from aldet.records.budget import PER_BOX, Budget, Prices
from aldet.records.errors import AldetError
from aldet.records.files import save
from aldet.round.copies import Known
from aldet.round.exclusions import LOOKALIKE
from aldet.status.campaign import campaign_status
from aldet.status.page import PAGE, check_page, write_page
from aldet.status.records import Status
from aldet.status.wording import summary

__all__ = ["AldetError", "Audit", "Batch", "Detected", "Status"]
__all__ += ["audit", "predict", "score", "select", "status"]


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
        class_map or {}, as_path(detector_classes), class_numbers, image_ids, rows
    )
    choice = model_choice(model, detector, params, plugin, class_map, seed)
    scorer = Scorer(strategy, choice, as_path(detections), reading)
    notes, named = LiveNotes(), named_classes(classes)
    rounds = read_rounds(as_paths(labels), as_paths(image_folders), {}, resolved(pool), notes)
    rounds, declared = settle_classes(rounds, [], reading.class_map, notes, named)
    history = History.of(find_batches(resolved(pool), as_paths(labels), None), rounds, [], notes)
    folder, _ = _open(pool, fps, replace(history, batches={}), NEAR, MIN_GAP, notes)
    # Only a detector can estimate boxes, and a strategy that asks none has no use for them.
    asks_model = find_strategy(strategy or "recommended").utility.asks_model
    by_boxes = asks_model and (labels or model or detections or not strategy)
    budget = SCORED_BY_BOXES if by_boxes else SCORED_BY_IMAGES
    with tempfile.TemporaryDirectory() as work, closing_videos():
        ranking = rank(scorer, folder, history, declared, budget, notes, Path(work))
    if ranking.method == "random":  # a batch would be drawn by lot, but the scores still rank
        return dict(sorted(ranking.scores.items(), key=lambda item: -item[1]))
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
    val: Places = (),
    hold_out: float | None = None,
    again: Places = (),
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
    min_confidence: float | None = None,
    image_url: str | None = None,
    seed: int = 0,
    on_note: Listener | None = None,
) -> Batch:
    """Write the next batch to the new folder `out`, for `images`, `boxes` or `money`.

    `earlier` are the batches already handed out: by default, those beside `out`.
    `on_note` is called with each of the batch's notes as it arises.
    """
    budget = one_budget(images, boxes, money, Prices(price_image, price_box))
    if not (0 <= near <= 1 and 0 <= (min_confidence or 0) <= 1):
        raise AldetError("--near and --min-confidence must be from 0 to 1.")
    if not 0 <= (hold_out or 0) <= 1:
        raise AldetError("--hold-out is a share of the batch. Give one from 0 to 1.")
    if not 0 <= min_gap < math.inf:
        raise AldetError("--min-gap must be 0 seconds or more.")
    reading = DetectionOptions(
        class_map or {}, as_path(detector_classes), class_numbers, image_ids, rows
    )
    choice = model_choice(model, detector, params, plugin, class_map, seed)
    scorer = Scorer(strategy, choice, as_path(detections), reading)
    notes, out = LiveNotes(listener=on_note), Path(out).expanduser().resolve()
    batches = earlier_batches(out, None if earlier is None else as_paths(earlier), notes)
    named = standing_classes(named_classes(classes), list(batches.values()))
    places = as_paths(labels), as_paths(val), as_paths(image_folders), resolved(pool)
    with new_folder(out, resolved(pool)) as (scratch, work), closing_videos():
        history, declared = read_history(batches, *places, reading.class_map, named, notes)
        wishes = Wishes(near, min_gap, min_confidence, hold_out, history.to_repeat(as_paths(again)))
        folder, known = _open(pool, fps, history, near, min_gap, notes, wishes.again)
        ranking = rank(scorer, folder, history, declared, budget, notes, work)
        seen = look(ranking, choice, folder, history, budget)
        picks, passed = compose(folder, ranking, seen, history, known, budget, wishes)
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
            labels=[labels_digest(data) for data in history.rounds + history.val],
            class_ids=declared.ids,
            scale=folder.scale,
            named_classes=list(match_classes(named.names, declared.names, {}).values()),
            number=1 + max([len(batches), *(each.number for each in batches.values())]),
            budget=budget,
            labelled_boxes=history.boxes,
            inputs=Inputs.of(out, *places, reading.class_map),
        )
        url = image_url.rstrip("/") + "/" if image_url else local_files_url(out)
        write_batch(scratch, batch, folder, url)
        keep_detector(scratch, ranking, seen)
        so_far = campaign_status(history, (out, batch, seen))
        batch = replace(batch, status=summary(so_far))
        write_page(scratch / PAGE, so_far)
        save(scratch / BATCH_FILE, batch)
    return batch


def status(
    folder: Place = ".",
    *,
    labels: Places = (),
    val: Places = (),
    out: Place | None = None,
    pool: Place | None = None,
    image_folders: Places = (),
    class_map: Mapping[str, str] | None = None,
    plugin: Place | None = None,
) -> Status:
    """How the rounds in `folder` have gone. It writes the page `out`, or status.html there.

    `labels` come after those that the last round was given and those that `fetch` wrote.
    """
    from aldet.label_studio.fetch import DEFAULT_NAME as FETCHED  # it imports an HTTP client

    if plugin:
        load_plugins(Path(plugin).expanduser())
    home, notes = resolved(folder), Notes()
    if (home / BATCH_FILE).is_file():
        home = home.parent
    page = resolved(out) if out else home / PAGE
    check_page(page)
    batches = earlier_batches(home / PAGE, None, Notes())
    if not batches:
        raise AldetError(f"{home} holds no batch. Give the folder that holds those of select.")
    last, batch = list(batches.items())[-1]
    before, moved = batch.inputs, list[Path]()

    def known_and(earlier: Sequence[str], given: Places) -> list[Path]:
        there = [Path(os.path.normpath(last / each)) for each in earlier]
        if not given:  # or those may be their new places
            moved.extend(path for path in there if not path.exists() and path.name != FETCHED)
        kept = [path for path in there if path.exists() and path not in as_paths(given)]
        return list(dict.fromkeys(kept)) + as_paths(given)

    history, _ = read_history(
        batches,
        known_and([*before.labels, f"../{FETCHED}"], labels),
        known_and(before.val, val),
        known_and(before.image_folders, image_folders),
        resolved(pool or last / (before.pool or "images")),
        {**before.class_map, **(class_map or {})},
        standing_classes(None, list(batches.values())),
        notes,
    )
    so_far = replace(campaign_status(history), moved=moved)
    write_page(page, so_far)
    return replace(so_far, page=page)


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
    choice = model_choice(model, detector, params, plugin, class_map, seed)
    notes, named = LiveNotes(listener=on_note), named_classes(classes)
    out, keep = Path(out).expanduser().resolve(), as_path(save_model)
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
        rounds = read_rounds(as_paths(labels), as_paths(image_folders), {}, resolved(pool), notes)
        rounds, declared = settle_classes(rounds, [], choice.class_map, notes, named)
        folder = list_pool(Path(pool).expanduser(), fps, notes)
        if as_yolo:
            detected.check_yolo_names(folder.paths)
        labelled = TrainingSet.empty()
        if not choice.model:
            history = History.of(find_batches(out, as_paths(labels), None), rounds, [], notes)
            labelled = training_set(history.training, declared.names, notes)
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


def _open(
    pool: Place,
    fps: float,
    history: History,
    near: float,
    min_gap: float,
    notes: LiveNotes,
    again: Sequence[Pick] = (),
) -> tuple[Pool, Known]:
    """The pool without what is labelled or handed out, and the images that are."""
    folder = list_pool(Path(pool).expanduser(), fps, notes)
    labelled = [frame for data in history.rounds + history.val for frame in data.frames]
    paths = [frame.path for frame in labelled if frame.path]
    released = {(pick.image, pick.signature) for pick in again}
    known = exclude_known(folder, paths, history.batches, near > 0, released)
    exclude_frames(folder, known, (frame.name for frame in labelled), min_gap)
    if not folder.paths:
        raise _nothing_left(pool, folder)
    return folder, known


def _nothing_left(pool: Place, folder: Pool) -> AldetError:
    remedy = "Add images or videos, or lower --min-gap." if folder.frames else "Add images."
    return AldetError(f"Every image in {pool} is labelled, handed out or unreadable. {remedy}")
