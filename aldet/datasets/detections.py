"""Any detector's output: COCO results, Scalabel, or YOLO text with confidences."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from aldet.datasets.formats.yolo import read_yolo
from aldet.datasets.locate import FileIndex, walk
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, recognise
from aldet.records.errors import AldetError

COCO_DIGITS = 12  # 000000000139.jpg


def read_detections(
    path: Path, images: FileIndex, notes: Notes, labels: RawData | None, coco_ids: dict[str, Path]
) -> Iterator[RawFrame]:
    """Frames one at a time, each with the `path` that it has in `images`."""
    if path.is_dir() and not any(file.stat().st_size for file in walk(path)):
        return  # what YOLO leaves when it has found nothing
    source = recognise(path)
    if labels and labels.format == source.format:
        # Class numbers mean the labels' classes only within one format: others count from 0 or 1.
        notes.class_ids.update(labels.notes.class_ids)
    if source.format == "YOLO":
        source = replace(source, reader=partial(read_yolo, scored=True))
    elif source.format not in ("COCO", "Scalabel", "CVAT"):
        raise AldetError(
            f"{path} is {source.format}, which has no confidences. Give detections as COCO "
            "results, Scalabel, or YOLO text with a confidence at the end of each row."
        )
    numbered: dict[str, list[Path]] = defaultdict(list)
    for image in (image for image in images.paths if image.stem.isdecimal()):
        numbered[str(int(image.stem))].append(image)

    seen: set[Path] = set()
    classes: set[str] = set()
    strangers, guessed = [], []
    for frame in source.frames(notes):
        _check_scores(frame)
        classes.update(box.category for box in frame.boxes)
        # Bare COCO results name an image by the labels' id, or by the number that is its name.
        bare = frame.key == frame.name
        if bare and frame.name in coco_ids:
            found: Path | None = coco_ids[frame.name]
        elif bare and not coco_ids and len(numbered.get(frame.name, [])) == 1:
            guessed.append(found := numbered[frame.name][0])
        else:
            found = images.find(frame.name, frame.split)
        if found in seen:
            raise frame.fault(f"is a second entry for {found}. Give each image's folder too.")
        if found:
            seen.add(found)
            yield replace(frame, path=found)
        else:
            strangers.append(frame.name)

    # Ids that only partly fit the names are a count of their own, unless the names are COCO's.
    if strangers and (not seen or (guessed and len(guessed[0].stem) != COCO_DIGITS)):
        raise AldetError(
            f"{path} is about other images, such as {strangers[0]!r}. Give each detection its "
            "image's file name; in COCO results, as image_id or file_name."
        )
    notes.assumed["image ids were taken as the numbers in file names"] += len(guessed)
    notes.left_out["images that only the detections have"] += len(strangers)
    _refuse_shifted_classes(classes, notes.class_ids, path)


def _check_scores(frame: RawFrame) -> None:
    for box in frame.boxes:
        if box.score is None or not 0 <= box.score <= 1:
            raise frame.fault(
                f"has a box with the confidence {box.score}. Give each a score from 0 to 1."
            )


def _refuse_shifted_classes(classes: set[str], names: dict[str, str], path: Path) -> None:
    """Some tools count classes from 0 and others from 1."""
    ids = {name: key for key, name in names.items()}
    keys = {ids.get(name, name) for name in classes}
    if keys <= names.keys() or not all(key.isdecimal() for key in keys):
        return
    if any({str(int(key) + shift) for key in keys} <= names.keys() for shift in (-1, 1)):
        raise AldetError(
            f"{path} has the class {min(keys - names.keys())}, which the labels lack, and all its "
            "classes would fit if they were one off. Number them as the labels do."
        )
