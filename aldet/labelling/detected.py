"""What `aldet predict` writes: a COCO data set with scores, or YOLO text."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from aldet.datasets.frames import Frame
from aldet.datasets.locate import folded
from aldet.datasets.raw import RawBox
from aldet.labelling.exports import coco_data_set
from aldet.labelling.staging import refuse_existing
from aldet.records.errors import AldetError
from aldet.records.images import Image
from aldet.round.exclusions import Skip

CLASS_FILE = "classes.txt"


@dataclass(frozen=True)
class Detected:
    images: list[Image]  # each `id` is a path within the pool, or a frame's name
    boxes: list[list[RawBox]]  # of each image, best first
    classes: list[str]
    class_ids: dict[str, int]  # of the classes that the labels number
    skipped: list[Skip]
    notes: list[str]


def output_format(out: Path, given: str | None) -> str:
    is_json = out.suffix.lower() == ".json"
    if given not in (None, "coco", "yolo"):
        raise AldetError(f"There is no format {given!r}. Give coco or yolo.")
    if is_json and given != "yolo":
        return "coco"
    if not is_json and (given == "yolo" or not (given or out.suffix)):
        return "yolo"
    raise AldetError(
        f"--out is {out.name}. Give a name that ends in .json for COCO, or a new folder and "
        "--format yolo for YOLO text."
    )


def check_model_file(path: Path, out: Path) -> None:
    if path.suffix != ".safetensors" or path.is_relative_to(out):
        raise AldetError("--save-model needs a name that ends in .safetensors, outside --out.")
    refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)  # if this fails, then before the training


def check_yolo_names(images: Iterable[str]) -> None:
    owners = {CLASS_FILE: "the list of classes"}
    for image in images:
        if (owner := owners.setdefault(folded(_text_name(image)), image)) != image:
            raise AldetError(
                f"{owner} and {image} would share the file {_text_name(image)}. Rename the "
                "image, or write COCO: give an --out that ends in .json."
            )


def write_coco(path: Path, found: Detected) -> None:
    pairs = zip(found.images, found.boxes, strict=True)
    frames = [(image.id, image.width, image.height, boxes) for image, boxes in pairs]
    content = coco_data_set(frames, found.classes, found.class_ids)
    for entry, image in zip(content["images"], found.images, strict=True):
        if isinstance(image, Frame):
            entry |= {"video": image.file, "seconds": image.seconds}
    path.write_bytes(msgspec.json.encode(content))


def write_yolo(folder: Path, found: Detected) -> None:
    """Rows of class, centre, size and confidence. An image without a box gets an empty file."""
    folder.mkdir()
    (folder / CLASS_FILE).write_text("".join(f"{name}\n" for name in found.classes), "utf-8")
    numbers = {name: number for number, name in enumerate(found.classes)}
    for image, boxes in zip(found.images, found.boxes, strict=True):
        corners = np.reshape([box.corners for box in boxes], (-1, 2, 2))
        corners = corners / (image.width, image.height)
        places = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
        rows = [
            f"{numbers[box.category]} {x:.6f} {y:.6f} {width:.6f} {height:.6f} {box.score:.6f}\n"
            for box, (x, y, width, height) in zip(boxes, places.tolist(), strict=True)
        ]
        file = folder / _text_name(image.id)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(rows))


def _text_name(image: str) -> str:
    return str(PurePosixPath(image).with_suffix(".txt"))
