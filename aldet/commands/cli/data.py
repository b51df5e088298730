"""The commands that read labels and detections."""

import json
from pathlib import Path
from typing import Annotated

import typer

from aldet.commands.cli.options import (
    ClassMaps,
    ClassNumbers,
    DetectorClasses,
    ImageFolders,
    ImageIds,
    Json,
    Rows,
    detection_options,
)


def inspect(
    path: Annotated[Path, typer.Argument(help="A label file, or a data set's folder.")],
    as_json: Json = False,
    draw: Annotated[
        Path | None, typer.Option(help="Draw a few images with their boxes into this new PNG.")
    ] = None,
    image_folders: ImageFolders = None,
) -> None:
    """Show what a data set holds, and what is wrong with it.

    \b
    Example:
      aldet inspect labels.json --draw sample.png
    """
    from aldet.commands.inspect import in_words, inspect

    found = inspect(path, image_folders or [], draw)
    print(json.dumps(found, indent=2) if as_json else in_words(found))


def evaluate(
    labels: Path,
    detections: Path,
    as_json: Json = False,
    split: Annotated[
        str | None, typer.Option(help="train, val or test. By default, those with detections.")
    ] = None,
    image_folders: ImageFolders = None,
    voc07: Annotated[bool, typer.Option("--voc07", help="VOC's 11-point AP, not COCO's.")] = False,
    class_maps: ClassMaps = None,
    detector_classes: DetectorClasses = None,
    class_numbers: ClassNumbers = None,
    image_ids: ImageIds = None,
    rows: Rows = None,
) -> None:
    """AP, TIDE errors and slices of any detector's output.

    \b
    Example:
      aldet evaluate labels.json found.json
    """
    from aldet.commands import evaluate as shown
    from aldet.evaluation.files import evaluate_files

    options = detection_options(class_maps, detector_classes, class_numbers, image_ids, rows)
    result = evaluate_files(
        labels, detections, split, tuple(image_folders or ()), "voc07" if voc07 else "coco", options
    )
    print(json.dumps(shown.as_json(*result), indent=2) if as_json else shown.in_words(*result))
