"""Telling a data set's format from its path, and reading it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from aldet.datasets.classes import ClassList
from aldet.datasets.formats import (
    bdd100k,
    coco,
    coco_results,
    cvat,
    label_studio,
    labelme,
    megadetector,
    scalabel,
    voc,
    yolo,
)
from aldet.datasets.formats.yolo_config import is_config
from aldet.datasets.formats.yolo_entries import has_rows, is_about_rows, row_files
from aldet.datasets.locate import IMAGE_FOLDERS, IMAGE_SUFFIXES, files_in, locate, walk
from aldet.datasets.parsing import check_limit, read_json, read_xml, reading
from aldet.datasets.raw import Notes, RawFrame, split_named, split_of
from aldet.records.errors import AldetError, first_few

KNOWN = "BDD100K or Scalabel, COCO, Pascal VOC, YOLO, CVAT XML, LabelMe or Label Studio JSON"
PRE_LABELS = ("predictions.coco.json", "predictions.cvat.xml")
FILE_PER_IMAGE = ("Pascal VOC", "YOLO", "LabelMe")

Reader = Callable[[Path, Notes], Iterator[RawFrame]]
READERS: dict[str, Reader] = {
    "Scalabel": scalabel.read_scalabel,
    "COCO": coco.read_coco,
    "COCO results": coco_results.read_coco_results,
    "MegaDetector": megadetector.read_megadetector,
    "LabelMe": labelme.read_labelme,
    "Label Studio": label_studio.read_label_studio,
    "CVAT": cvat.read_cvat,
    "Pascal VOC": voc.read_voc,
    "YOLO": yolo.read_yolo,
}


@dataclass(frozen=True)
class Source:
    format: str
    root: Path  # the folder in which the labels lie
    paths: list[Path]  # each is handed to `reader`
    reader: Reader
    loose: bool = False  # label files that were found in a folder, with no layout that lists them

    def frames(self, notes: Notes) -> Iterator[RawFrame]:
        for path in self.paths:
            # train.json beside val.json, or a folder for each
            merged = path.is_file() and self.format not in FILE_PER_IMAGE
            split = split_named(path.stem, file=True) if merged else None
            if path != self.root and self.format != "YOLO":
                split = split_of(path, self.root) or split
            for frame in self.reader(path, notes):
                yield replace(frame, split=split) if split and not frame.split else frame


@dataclass(frozen=True)
class RawData:
    format: str
    frames: list[RawFrame]
    notes: Notes
    path: Path | None = None  # the first label file or folder

    @cached_property
    def classes(self) -> ClassList:
        return ClassList.of(self.notes.declared, self.frames)

    def split(self, name: str) -> list[RawFrame]:
        """Data that is all of one split, such as instances_val2017.json, is all for training."""
        one = len({frame.split for frame in self.frames}) == 1
        return [f for f in self.frames if ("train" if one else f.split or "train") == name]


def declared_classes(labels: Sequence[RawData]) -> ClassList:
    """The one list of classes of several label files or rounds."""
    return ClassList.merged([data.classes for data in labels])


def read_labels(
    path: Path, image_folders: Sequence[Path] = (), last: Sequence[Path] = ()
) -> RawData:
    """Frames with their images, where those are found. `last` are the folders to try last."""
    source, notes = recognise(path), Notes()
    if any(each.name in PRE_LABELS for each in source.paths):
        raise AldetError(
            f"{path} holds a model's predictions, which nobody has checked. Import them into a "
            "labelling tool, and give its export."
        )
    frames = list(source.frames(notes))
    splits = {None, *(frame.split for frame in frames)}
    frames = _without_unlabelled_test(frames, notes)
    if not frames:
        reasons = first_few(notes.lines())
        raise AldetError(f"{path} holds no labelled image. Label some, and export again.{reasons}")
    scored = sum(box.score is not None for frame in frames for box in frame.boxes)
    notes.assumed["labels have a confidence, as a model's predictions do"] += scored
    if source.format == "BDD100K":
        return RawData(source.format, frames, notes, source.root)
    frames = locate(frames, source.root, [_absolute(each) for each in image_folders], last)
    if source.format not in FILE_PER_IMAGE:
        notes.assumed["images lie in another folder than their labels say"] += sum(
            map(_moved, frames)
        )
    notes.left_out["images that the labels omit"] += len(_omitted(frames, source, splits))
    return RawData(source.format, frames, notes, source.paths[0])


def _omitted(frames: list[RawFrame], source: Source, splits: set[str | None]) -> set[Path]:
    """Images beside the labelled ones, or in the folder of a split that the labels never name."""
    used = {frame.path for frame in frames if frame.path}
    beside = {file for folder in {path.parent for path in used} for file in folder.glob("[!.]*")}
    if source.loose:
        beside |= {file for file in walk(source.root) if split_of(file, source.root) not in splits}
    return {file for file in beside - used if file.suffix.lower() in IMAGE_SUFFIXES}


def _without_unlabelled_test(frames: list[RawFrame], notes: Notes) -> list[RawFrame]:
    """Competitions list their test images and keep the boxes to themselves."""
    with_boxes = {frame.split for frame in frames if frame.boxes}
    if not with_boxes or "test" in with_boxes:
        return frames
    kept = [frame for frame in frames if frame.split != "test"]
    notes.left_out["test images, since that split has no box"] += len(frames) - len(kept)
    return kept


def _moved(frame: RawFrame) -> bool:
    folder = Path(frame.name.replace("\\", "/")).parent.name.lower()
    named = folder and folder not in IMAGE_FOLDERS and not frame.video
    return bool(named and frame.path and folder != frame.path.parent.name.lower())


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolving would leave a linked folder)


def recognise(path: Path, what: str = "labels", known: str = KNOWN) -> Source:
    """`what` is wanted, in one of the `known` formats: both are for messages."""
    path = _absolute(path)
    if path.is_dir():
        return _folder(path, what, known)
    if not path.is_file():
        raise AldetError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() in (".data", ".names") or is_about_rows(path):
        return Source("YOLO", path.parent, [path.parent], yolo.read_yolo)
    if found := _format(path):
        return Source(found, path.parent, [path], READERS[found])
    if path.suffix.lower() in (".yaml", ".yml"):
        raise AldetError(f"{path} has neither `names` nor `nc`. Give its classes, in UTF-8.")
    raise AldetError(f"{path} is in no known format. Unpack or export it as {known}.")


def _folder(root: Path, what: str, known: str) -> Source:
    if bdd100k.is_bdd100k(root):
        return Source("BDD100K", root, [root], bdd100k.read_bdd100k)
    layouts = sorted(
        path.parent for path in [*root.glob("Annotations"), *root.glob("*/Annotations")]
    )
    layouts = [path for path in layouts if files_in(path / "Annotations", {".xml"})]
    sources = [Source("Pascal VOC", path, [path], voc.read_voc_layout) for path in layouts]
    configs = filter(is_config, sorted(root.glob("[!.]*")))
    sources += [Source("YOLO", root, [path], yolo.read_yolo) for path in configs]
    sources = sources or _loose_files(root)
    if not sources:
        for file in row_files(root):
            check_limit(file)
        raise AldetError(f"{root} holds no {what} in a known layout. Give a path to {known}.")
    if len(sources) > 1:
        choices = [f"{each.format}: {path}" for each in sources for path in _choices(each, root)]
        raise AldetError(f"{root} holds several sets of {what}. Give one:{first_few(choices, 8)}")
    return sources[0]


def _choices(source: Source, root: Path) -> list[Path]:
    files = row_files(root) if source.paths == [root] else source.paths
    common = Path(os.path.commonpath(files or [root]))
    return files[:3] if common == root else [common]


def _loose_files(root: Path) -> list[Source]:
    files = files_in(root, {".json", ".xml"})
    if any(file.name.startswith("instances_") for file in files):  # COCO's own download
        files = [f for f in files if not f.name.startswith(("captions_", "person_keypoints_"))]
    by_format: dict[str, list[Path]] = {}
    for file in files:
        if found := _format(file):
            by_format.setdefault(found, []).append(file)
    sources = [
        Source(name, root, paths, READERS[name], loose=True) for name, paths in by_format.items()
    ]
    if (texts := row_files(root)) and any(map(has_rows, texts)):
        sources.append(Source("YOLO", root, [root], yolo.read_yolo, loose=True))
    return sources


def _format(path: Path) -> str | None:
    match path.suffix.lower():
        case ".json":
            with reading(path):
                return _json_format(path)
        case ".xml":
            with reading(path):
                return {"annotation": "Pascal VOC", "annotations": "CVAT"}.get(read_xml(path).tag)
    return "YOLO" if path.suffix.lower() == ".txt" or is_config(path) else None


def _json_format(path: Path) -> str | None:
    """By its keys, or those of its first record. Nothing else of a large file is built."""
    content = read_json(path, list[msgspec.Raw] | dict[str, msgspec.Raw])
    if content == []:
        return "COCO results"  # of a detector that found nothing
    keys = msgspec.json.decode(content[0]) if isinstance(content, list) else content
    if not isinstance(keys, dict):
        return None
    if keys.keys() >= {"images", "annotations"}:
        return "COCO"
    if isinstance(content, list) and keys.keys() & {"image_id", "file_name"}:
        return "COCO results"
    if "detection_categories" in keys or keys.keys() >= {"file", "detections"}:
        return "MegaDetector"
    if keys.keys() >= {"shapes", "imagePath"}:
        return "LabelMe"
    if "data" in keys:
        return "Label Studio"
    if "annotation_id" in keys:
        raise AldetError(f"{path} is Label Studio's JSON-MIN. Export it as JSON.")
    bare = isinstance(content, list) and "name" in keys  # a frame may have no labels
    return "Scalabel" if bare or "frames" in keys or keys.keys() >= {"name", "labels"} else None
