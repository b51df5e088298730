"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aldet.datasets import raw
from aldet.records.errors import AldetError

if TYPE_CHECKING:
    from aldet.datasets.detections import DetectionOptions

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ImageFolders = Annotated[
    list[Path] | None,
    typer.Option("--image-folder", help="Where the labelled images are, if not near the labels."),
]

ClassMaps = Annotated[
    list[str] | None,
    typer.Option(
        "--class-map",
        metavar="OLD=NEW",
        help="Take the detector's class OLD as the labels' class NEW. Can be repeated.",
    ),
]
DetectorClasses = Annotated[
    Path | None,
    typer.Option(
        "--detector-classes",
        help="The detector's own data.yaml or classes.txt, if its classes are not the labels'.",
    ),
]
ClassNumbers = Annotated[
    raw.ClassNumbers | None,
    typer.Option(
        "--class-numbers",
        help="Whether class numbers are the labels' ids, or count the classes from 0 or from 1.",
    ),
]
ImageIds = Annotated[
    raw.ImageIds | None,
    typer.Option(
        "--image-ids",
        help="Whether a numeric image_id is the COCO labels' id, or the image's file name.",
    ),
]
Rows = Annotated[
    raw.RowLayout | None,
    typer.Option("--rows", help="What the rows of YOLO text hold."),
]


def detection_options(
    class_maps: ClassMaps,
    detector_classes: DetectorClasses,
    class_numbers: ClassNumbers,
    image_ids: ImageIds,
    rows: Rows,
) -> DetectionOptions:
    from aldet.datasets.detections import DetectionOptions

    mapping: dict[str, str] = {}
    for pair in class_maps or []:
        old, _, new = map(str.strip, pair.partition("="))
        if not old or not new:
            raise AldetError(f"--class-map takes OLD=NEW, such as person=pedestrian, not {pair!r}.")
        if mapping.setdefault(old, new) != new:
            raise AldetError(f"--class-map gives {old!r} two classes. Keep one.")
    return DetectionOptions(mapping, detector_classes, class_numbers, image_ids, rows)
