"""The command that looks for errors in labels."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from aldet.audit.defaults import FOLDS, REVIEWED
from aldet.commands.cli.labelling import Detector, Params, Plugin
from aldet.commands.cli.options import (
    ClassMaps,
    ClassNumbers,
    DetectorClasses,
    ImageFolders,
    ImageIds,
    Rows,
    detection_options,
)

LIKELY = 0.5  # the score from which a suspect is counted in the summary


def audit(
    labels: Annotated[
        list[Path], typer.Argument(help="Labels in any format. Of several, give the oldest first.")
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the suspects.")],
    images: Annotated[
        int, typer.Option(help="How many of the worst images get a picture and a task.")
    ] = REVIEWED,
    detections: Annotated[
        Path | None, typer.Option(help="The output of a detector that has not seen these images.")
    ] = None,
    detector: Detector = None,
    folds: Annotated[
        int | None, typer.Option(help=f"Models to train, one for each fold. By default, {FOLDS}.")
    ] = None,
    params: Params = None,
    plugin: Plugin = None,
    image_folders: ImageFolders = None,
    class_maps: ClassMaps = None,
    detector_classes: DetectorClasses = None,
    class_numbers: ClassNumbers = None,
    image_ids: ImageIds = None,
    rows: Rows = None,
    image_url: Annotated[
        str | None, typer.Option(help="Where Label Studio finds the audit's images, if hosted.")
    ] = None,
    seed: int = 0,
) -> None:
    """Rank the labels that are most likely wrong.

    \b
    Examples:
      aldet audit data.yaml --out audit
      aldet audit val.json --detections found.json --out audit
    """
    from aldet.audit.api import audit

    reading = detection_options(class_maps, detector_classes, class_numbers, image_ids, rows)
    done = audit(
        labels,
        out,
        images=images,
        detections=detections,
        detector=detector,
        folds=folds,
        params=params,
        plugin=plugin,
        image_folders=image_folders or [],
        **vars(reading),
        image_url=image_url,
        seed=seed,
    )
    for line in done.notes:
        print(line)
    print(f"Audited {done.images:,} images. The detector confirms {done.agreement:.0%} of labels.")
    kinds = Counter(each.kind for each in done.suspects if each.score >= LIKELY)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    print(f"Suspects with a score of {LIKELY} or more: {listed or 'none'}.")
    worst = f"pictures and tasks for the worst {len(done.reviewed):,} images"
    print(f"Listed {len(done.suspects):,} suspects, with {worst}: {out}")
