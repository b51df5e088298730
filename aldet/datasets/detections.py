"""Any detector's output, with each box on the right image and in the labels' classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from aldet.datasets.classes import match_classes
from aldet.datasets.formats.coco_results import Results
from aldet.datasets.formats.yolo_config import find_config, find_names, read_names
from aldet.datasets.formats.yolo_detections import read_yolo_detections
from aldet.datasets.formats.yolo_entries import is_about_rows
from aldet.datasets.locate import FileIndex, same_file, stem, walk
from aldet.datasets.numbering import (
    COCO_IDS,
    Numbering,
    classes_of_results,
    images_by_id,
    unexplained,
)
from aldet.datasets.raw import ClassNumbers, ImageIds, Notes, RawFrame, RowLayout
from aldet.datasets.recognise import RawData, declared_classes, recognise
from aldet.records.errors import AldetError

KNOWN = "COCO results, Scalabel, MegaDetector's JSON, or YOLO text with confidences"
NAMELESS_CLASSES = 10_000  # how many classes YOLO labels without names are taken to have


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
    match_classes([], declared, options.class_map)  # refuses a wrong mapping before a long read
    skipped = notes.left_out.total()
    frames = _Reader(path, images, notes, labels, options, coco_ids or {}).frames()
    target: dict[str, str | None] = {}
    given = kept = 0
    usable = False
    for frame in frames:
        _check_scores(frame)
        if new := {box.category for box in frame.boxes} - target.keys():
            target |= dict.fromkeys(new) | match_classes(new, declared, options.class_map)
        boxes = [
            box if name == box.category else box._replace(category=name)
            for box in frame.boxes
            if (name := target[box.category])
        ]
        given, kept = given + len(frame.boxes), kept + len(boxes)
        usable = usable or any(box.has_area for box in boxes)
        yield replace(frame, boxes=boxes)

    others = ", ".join(sorted(name for name in target if not target[name])[:10])
    if given and not kept:
        raise AldetError(
            f"No class of {path} ({others}) is one of the labels' ({', '.join(declared[:10])}). "
            "Match them with --class-map OLD=NEW."
        )
    if not usable and (given or notes.left_out.total() > skipped):
        raise AldetError(
            f"{path} has records, but not one is a box with an area on these images. Give {KNOWN}."
        )
    notes.left_out[f"detections of classes that the labels lack: {others}"] += given - kept


def _check_scores(frame: RawFrame) -> None:
    for box in frame.boxes:
        if box.score is None or not 0 <= box.score <= 1:
            raise frame.fault(
                f"has a box with the confidence {box.score}. Give each a score from 0 to 1."
            )


@dataclass(frozen=True)
class _Reader:
    path: Path
    images: FileIndex
    notes: Notes
    labels: Sequence[RawData]
    options: DetectionOptions
    coco_ids: Mapping[str, Path]

    def frames(self) -> Iterator[RawFrame]:
        """Those about `images`, with classes by the detector's names."""
        seen: set[Path] = set()
        strangers = []
        for frame, found in self._located():
            if found in seen:
                raise frame.fault(
                    f"is a second entry for {found}. Keep one, or if they are about two images, "
                    "name each with the folder that it is in now."
                )
            if found:
                seen.add(found)
                yield replace(frame, path=found)
            else:
                strangers.append(frame.name)
        if strangers and not seen:
            raise AldetError(
                f"{self.path} is about other images, such as {strangers[0]!r}. Give each detection "
                "its image's file name; in COCO results, as image_id or file_name."
            )
        self.notes.left_out["images that only the detections have"] += len(strangers)

    def _located(self) -> Iterator[tuple[RawFrame, Path | None]]:
        if self.path.is_dir() and not any(map(_has_content, walk(self.path))):
            return  # what YOLO leaves when it has found nothing
        source = recognise(self.path, "detections", KNOWN)
        if source.format == "COCO results":
            for path in source.paths:
                yield from self._results(Results(path))
            return
        if source.format == "YOLO":
            frames = self._text(source.paths[0])
        elif source.format in ("COCO", "Scalabel", "CVAT", "MegaDetector"):
            frames = source.frames(self.notes)
        else:
            raise AldetError(f"{self.path} is {source.format}, without confidences. Give {KNOWN}.")
        for frame in frames:
            yield frame, self._image(frame)

    def _image(self, frame: RawFrame) -> Path | None:
        """val/1.jpg does not stand for train/1.jpg, if that is another file beside it."""
        found = self.images.find(frame.name, frame.split)
        parts = frame.name.replace("\\", "/").split("/")
        for depth in (2, 3):
            if found and depth <= min(len(parts), len(found.parents)):
                named = found.parents[depth - 1].joinpath(*parts[-depth:])
                if named != found and named.is_file() and not same_file(named, found):
                    return None
        return found

    def _numbering(self, own: Mapping[int, str], highest: int) -> Numbering | None:
        """None if class numbers stay numbers. `own` is the list that came with the detections."""
        if self.options.detector_classes:
            own = read_names(self.options.detector_classes)
        if own:
            self.notes.declare(own)
            return Numbering.of_names(own)
        mapped = any(map(str.isdecimal, self.options.class_map)) and not self.options.class_numbers
        return Numbering.of_labels(self.labels, highest) if self.labels and not mapped else None

    def _text(self, path: Path) -> Iterator[RawFrame]:
        names, stated = {}, self.options.class_numbers
        if numbering := self._numbering(find_names(path), NAMELESS_CLASSES):
            if not stated and numbering.format != "YOLO":
                raise unexplained(self.path)
            names = numbering.table(stated or "from-0")
            if not stated:
                self.notes.other_readings.append(("class_numbers", "from-1"))
        yolo = (data.path for data in self.labels if data.format == "YOLO")
        places = filter(None, [self.options.detector_classes, path, *yolo])
        config = next(filter(None, map(find_config, places)), None)
        return read_yolo_detections(path, names, config, self.options.rows, self.notes)

    def _results(self, results: Results) -> Iterator[tuple[RawFrame, Path | None]]:
        ids, numbers = results.bare_ids, results.class_numbers
        stated = self.options.image_ids
        reading, by_id = images_by_id(ids, self.images, self.coco_ids, stated, results.path)
        if reading == "names" and not stated:
            as_numbers = sum(map(str.isdecimal, by_id))
            self.notes.assumed["image ids were taken as the numbers in file names"] += as_numbers
        names: dict[int, str] = {}
        # A file about other images is refused for that, whatever its classes.
        if numbers and (by_id or not ids):
            bare_stems = reading == "names" and all(stem(key) == key for key in ids)
            names = self._result_classes(results, bare_stems if ids else results.ids_are_stems)
        for frame in results.frames(names, self.notes):
            yield frame, by_id.get(frame.key) if frame.key else self._image(frame)

    def _result_classes(self, results: Results, by_stem: bool) -> dict[int, str]:
        """`by_stem` is the mark of Ultralytics, which names an image by its file's stem."""
        numbers = results.class_numbers
        if not (numbering := self._numbering({}, min(max(numbers), NAMELESS_CLASSES))):
            return {}
        if self.options.class_numbers:
            return numbering.table(self.options.class_numbers)
        readings: list[ClassNumbers] = []
        if numbering.format == "COCO":
            readings = ["ids", "from-1"] if by_stem else ["ids"]
        elif numbering.format == "YOLO":
            if len(numbering.ids) == len(COCO_IDS) and self._on_coco_itself():
                return dict(zip(COCO_IDS, numbering.table("ids").values(), strict=True))
            # Ultralytics went over to counting from 1 before it began to write file_name.
            recent = by_stem and not results.bare_ids and 0 not in numbers
            readings = ["from-1"] if recent else ["from-0", "from-1"]
        return classes_of_results(numbers, numbering, readings, results.path, self.notes)

    def _on_coco_itself(self) -> bool:
        """For COCO's own validation images, Ultralytics writes COCO's category ids."""
        yolo = (data.path for data in self.labels if data.format == "YOLO" and data.path)
        places = (place for c in map(find_config, yolo) if c for _, place in c.places)
        return any(Path(place).name == "val2017.txt" for place in places)


def _has_content(file: Path) -> bool:
    return file.stat().st_size > 0 and not is_about_rows(file)
