"""Evaluating any detector's output against any labels, matched by file and class name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aldet.datasets.classes import class_map, refuse_misspelt
from aldet.datasets.conventions import check_convention
from aldet.datasets.detections import DetectionOptions, read_detections
from aldet.datasets.examine import Fault, examine, refuse_repeats
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import read_labels
from aldet.datasets.table import tabulate
from aldet.evaluation.evaluate import evaluate
from aldet.records.errors import AldetError
from aldet.records.predictions import Predictions
from aldet.records.results import Evaluation


def evaluate_files(
    labels: Path,
    detections: Path,
    split: str | None = None,
    image_folders: tuple[Path, ...] = (),
    metric: str = "coco",
    options: DetectionOptions | None = None,
) -> tuple[Evaluation, Notes]:
    """Without `split`, the splits that the detections mention are judged, each whole."""
    data = read_labels(labels, image_folders)
    refuse_repeats(data.frames)
    if split and all(frame.split != split for frame in data.frames):
        raise AldetError(f"{labels} has no split {split!r}. `aldet inspect` lists its splits.")
    # Without their images, frames go by their names.
    frames = {
        f.path or Path(f.split or "", *f.name.replace("\\", "/").split("/")): f
        for f in data.frames
        if split in (None, f.split)
    }
    keyed = [(f.key, path) for path, f in frames.items() if f.key]
    notes, coco_ids = replace(data.notes, class_ids={}, declared=[]), dict(keyed)
    options = options or DetectionOptions()
    read = read_detections(detections, FileIndex(frames), notes, [data], options, coco_ids)
    found = {frame.path: frame for frame in read}
    if len(coco_ids) < len(keyed) and any(frame.key == frame.name for frame in found.values()):
        raise AldetError(f"The label files repeat the image ids of {detections}. Give --split.")

    splits = (
        {split} if split else {f.split for path, f in frames.items() if path in found or not found}
    )
    judged = {path: frame for path, frame in frames.items() if frame.split in splits}
    if not any(frame.boxes for frame in judged.values()):
        raise AldetError(f"{labels} has no box to judge by.")
    notes.left_out["labelled images of other splits"] += len(data.frames) - len(judged)
    notes.assumed["labelled images have no detection"] += len(judged.keys() - found.keys())
    truth, guesses = _in_one_unit(list(judged.values()), [found.get(path) for path in judged])
    check_convention(guesses)

    refuse_misspelt(sorted({box.category for frame in truth for box in frame.boxes}))
    # As in the COCO and BDD100K toolkits, boxes are judged as given and not cut to the image.
    table = tabulate(truth, class_map("data", truth, data.classes.names), notes, clip=False)
    number = {name: index for index, name in enumerate(table.class_names)}
    boxes = [box for frame in guesses for box in frame.boxes]
    predictions = Predictions(
        table.ids,
        np.repeat(np.arange(len(guesses)), [len(frame.boxes) for frame in guesses]),
        np.array([box.corners for box in boxes], float).reshape(-1, 4),
        np.array([number[box.category] for box in boxes], int),
        np.array([box.score for box in boxes], float),
    )
    return evaluate(table, predictions, metric), notes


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
