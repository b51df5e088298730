"""Evaluating any detector's output against any labels, matched by file and class name."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aldet.datasets.classes import class_map, refuse_misspelt
from aldet.datasets.conventions import check_convention
from aldet.datasets.detections import DetectionOptions, read_detections
from aldet.datasets.examine import Fault, examine, refuse_repeats
from aldet.datasets.locate import AmbiguousNameError, FileIndex
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, read_labels
from aldet.datasets.table import corner_table, tabulate
from aldet.evaluation.evaluate import evaluate
from aldet.records.errors import AldetError
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.records.results import Evaluation

SUSPECT_AP50 = 0.2  # below this, the other ways to read the detections are tried too
FEWEST_BOXES = 3  # with fewer, another reading may score better by chance


def evaluate_files(
    labels: Path,
    detections: Path,
    split: str | None = None,
    image_folders: tuple[Path, ...] = (),
    metric: str = "coco",
    options: DetectionOptions | None = None,
) -> tuple[Evaluation, Notes]:
    """Without `split`, the splits that the detections mention are judged, each whole."""
    data, options = read_labels(labels, image_folders), options or DetectionOptions()
    refuse_repeats(data.frames)
    if split and all(frame.split != split for frame in data.frames):
        raise AldetError(f"{labels} has no split {split!r}. `aldet inspect` lists its splits.")

    def judge(options: DetectionOptions) -> tuple[Evaluation, Notes]:
        notes = Notes(data.notes.left_out.copy(), data.notes.assumed.copy())
        truth, guesses = _paired(data, detections, split, options, notes)
        if not any(frame.boxes for frame in truth):
            raise AldetError(f"{labels} has no box to judge by.")
        return evaluate(*_tables(data, truth, guesses, notes), metric), notes

    result, notes = judge(options)
    ap50 = result.overall.ap50
    suspect = ap50 < SUSPECT_AP50 and result.overall.boxes >= FEWEST_BOXES
    for option, value in notes.other_readings if suspect else []:
        change: dict[str, Any] = {option: value}
        try:
            other = judge(replace(options, **change))[0].overall
        except AldetError:
            continue  # the file cannot be read that way
        if other.ap50 > 2 * ap50 + SUSPECT_AP50 / 2:
            flag = f"--{option.replace('_', '-')}"
            fault = "columns look out of order" if option == "rows" else "classes look one off"
            raise AldetError(
                f"{detections} scores AP50 {ap50:.3f} as read, but {other.ap50:.3f} with {flag} "
                f"{value}: its {fault}. Give {flag} to say which reading is right."
            )
    return result, notes


def _paired(
    data: RawData, detections: Path, split: str | None, options: DetectionOptions, notes: Notes
) -> tuple[list[RawFrame], list[RawFrame]]:
    """The frames that are judged, and the detections on each."""
    # Without their images, frames go by their names.
    frames = {
        f.path or Path(f.split or "", *f.name.replace("\\", "/").split("/")): f
        for f in data.frames
        if split in (None, f.split)
    }
    keyed = [(f.key, path) for path, f in frames.items() if f.key]
    coco_ids = dict(keyed)
    try:
        read = read_detections(detections, FileIndex(frames), notes, [data], options, coco_ids)
        found = {frame.path: frame for frame in read}
    except AmbiguousNameError as error:
        if len({frame.split for frame in frames.values()}) == 1:
            raise
        raise AldetError(f"{error} If they are of different splits, give --split.") from None
    repeated = {key for key, path in keyed if coco_ids[key] != path}
    if any(f.key == f.name and f.key in repeated for f in found.values()):
        raise AldetError(f"The label files repeat the image ids of {detections}. Give --split.")

    splits = {frame.split for path, frame in frames.items() if path in found or not found}
    judged = {path: frame for path, frame in frames.items() if frame.split in splits}
    notes.left_out["labelled images of other splits"] += len(data.frames) - len(judged)
    notes.assumed["labelled images have no detection"] += len(judged.keys() - found.keys())
    return _in_one_unit(list(judged.values()), [found.get(path) for path in judged])


def _tables(
    data: RawData, truth: list[RawFrame], guesses: list[RawFrame], notes: Notes
) -> tuple[Labels, Predictions]:
    check_convention(guesses)
    refuse_misspelt(data.classes.used)
    # As in the COCO and BDD100K toolkits, boxes are judged as given and not cut to the image.
    table = tabulate(truth, class_map("data", truth, data.classes.names), notes, clip=False)
    number = {name: index for index, name in enumerate(table.class_names)}
    boxes = [box for frame in guesses for box in frame.boxes]
    return table, Predictions(
        table.ids,
        np.repeat(np.arange(len(guesses)), [len(frame.boxes) for frame in guesses]),
        corner_table(boxes),
        np.array([number[box.category] for box in boxes], int),
        np.array([box.score for box in boxes], float),
    )


def _in_one_unit(
    truth: list[RawFrame], guesses: list[RawFrame | None]
) -> tuple[list[RawFrame], list[RawFrame]]:
    pairs = []
    for true, given in zip(truth, guesses, strict=True):
        guess = given or replace(true, boxes=[])
        if true.size and guess.size and true.size != guess.size:
            raise guess.fault(f"is {guess.size} here but {true.size} in the labels. Rescale it.")
        size = true.size or guess.size
        if not size and true.fractions and guess.fractions:
            size = (1000, 1000)  # overlap is the same at any scale
        elif not size and (true.fractions or guess.fractions):
            (examined,) = examine([true], decode=False)
            if isinstance(examined, Fault):
                raise AldetError(
                    f"{examined.message}. Fractions need its size: give --image-folder."
                )
            size = examined.size
        pairs.append((true.sized(size), guess.sized(size)) if size else (true, guess))
    return [true for true, _ in pairs], [guess for _, guess in pairs]
