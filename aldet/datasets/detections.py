"""Any detector's output: COCO results, Scalabel, or YOLO text with confidences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from aldet.datasets.classes import match_classes
from aldet.datasets.formats.yolo import read_yolo
from aldet.datasets.locate import FileIndex, walk
from aldet.datasets.raw import ClassNumbers, ImageIds, Notes, RawFrame, RowLayout
from aldet.datasets.recognise import RawData, declared_classes, recognise
from aldet.records.errors import AldetError

COCO_DIGITS = 12  # 000000000139.jpg


@dataclass(frozen=True)
class DetectionOptions:
    """What the user says about a file of detections. None leaves it to the file."""

    class_map: Mapping[str, str] = field(default_factory=dict)  # detector's name -> labels' name
    detector_classes: Path | None = None  # the list that the detector's class numbers refer to
    class_numbers: ClassNumbers | None = None
    image_ids: ImageIds | None = None
    rows: RowLayout | None = None


def read_detections(
    path: Path,
    images: FileIndex,
    notes: Notes,
    labels: Sequence[RawData],
    options: DetectionOptions,
    coco_ids: Mapping[str, Path] | None = None,
) -> Iterator[RawFrame]:
    """Frames one at a time, each with the `path` that it has in `images`.

    Their classes are those of `labels`, and the detector's others are dropped and counted.
    Without labels all are kept, and `notes.declared` gets the list that the file declares.
    """
    declared = declared_classes(labels).names
    target: dict[str, str | None] = {}
    given = kept = 0
    for frame in _frames(path, images, notes, labels[0] if labels else None, coco_ids or {}):
        if new := {box.category for box in frame.boxes} - target.keys():
            target |= dict.fromkeys(new) | match_classes(new, declared, options.class_map)
        boxes = [b._replace(category=name) for b in frame.boxes if (name := target[b.category])]
        given, kept = given + len(frame.boxes), kept + len(boxes)
        yield replace(frame, boxes=boxes)
    others = ", ".join(sorted(name for name in target if not target[name])[:10])
    if given and not kept:
        raise AldetError(
            f"No class of {path} ({others}) is one of the labels' ({', '.join(declared[:10])}). "
            "Match them with --class-map OLD=NEW."
        )
    notes.left_out[f"detections of classes that the labels lack: {others}"] += given - kept


def _frames(
    path: Path,
    images: FileIndex,
    notes: Notes,
    labels: RawData | None,
    coco_ids: Mapping[str, Path],
) -> Iterator[RawFrame]:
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
