"""Evaluating any detector's output against any labels, matched by file and class name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aldet.datasets.classes import ClassMap, modern_name, refuse_misspelt
from aldet.datasets.conventions import check_convention
from aldet.datasets.detections import read_detections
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
    notes, coco_ids = replace(data.notes, class_ids={}), dict(keyed)
    found = {
        f.path: f for f in read_detections(detections, FileIndex(frames), notes, data, coco_ids)
    }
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

    names = sorted({box.category for frame in truth for box in frame.boxes})
    refuse_misspelt(names)
    known = [*names, *data.notes.class_ids.values()]
    target = _match_classes(known, guesses, detections, notes)
    every = list(dict.fromkeys([*names, *target.values()]))
    # As in the COCO and BDD100K toolkits, boxes are judged as given and not cut to the image.
    table = tabulate(truth, ClassMap(every, {name: name for name in names}), notes, clip=False)
    number = {category: every.index(name) for category, name in target.items()}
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


def _match_classes(
    known: list[str], guesses: list[RawFrame], path: Path, notes: Notes
) -> dict[str, str]:
    """By name, or else whatever the capitals and BDD100K's release."""
    loosely = {modern_name(name): name for name in reversed(known)}
    given = sorted({box.category for frame in guesses for box in frame.boxes})
    target = {c: c if c in known else loosely.get(modern_name(c), c) for c in given}
    unknown = [name for name in target.values() if name not in known]
    if unknown and len(unknown) == len(given):
        raise AldetError(
            f"No class of {path} ({', '.join(given[:5])}) is one of the labels' "
            f"({', '.join(list(dict.fromkeys(known))[:5])}). Give the detections' class names: as "
            "categories or category_name in COCO, or in a classes.txt beside YOLO's files."
        )
    if unknown:
        notes.assumed[f"detected classes have no label: {', '.join(unknown[:10])}"] = len(unknown)
    return target
