"""The command that writes the labels out for training."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from aldet.commands.cli.options import ImageFolders, detection_options

if TYPE_CHECKING:
    from aldet.export.data_set import Exported


def export(
    labels: Annotated[
        list[Path], typer.Option(help="Labels in any format. Repeat it, the oldest first.")
    ],
    format: Annotated[Literal["yolo", "coco"], typer.Option(help="Of the new data set.")],
    out: Annotated[Path, typer.Option(help="A new folder for it.")],
    val: Annotated[
        float, typer.Option(help="The share of the first labels to validate on, if none are given.")
    ] = 0.2,
    pool: Annotated[Path | None, typer.Option(help="The last place to look for images.")] = None,
    image_folders: ImageFolders = None,
    batches: Annotated[
        list[Path] | None,
        typer.Option(
            "--batch", help="A round's folder. By default, those beside --out or --labels."
        ),
    ] = None,
    class_maps: Annotated[
        list[str] | None,
        typer.Option("--class-map", metavar="OLD=NEW", help="Take a misspelt class as NEW."),
    ] = None,
) -> None:
    """Merge all rounds into one data set to train on.

    \b
    Example:
      aldet export --labels labels.json --labels label-studio.json --format yolo --out dataset
      yolo train data=dataset/data.yaml
    """
    from aldet.export.data_set import export

    class_map = detection_options(class_maps, None, None, None, None).class_map
    done = export(
        labels,
        out,
        format,
        val=val,
        pool=pool,
        image_folders=image_folders or [],
        batches=batches or [],
        class_map=class_map,
    )
    print(*done.notes, *_class_table(done), sep="\n")
    splits = ", ".join(f"{count:,} {split}" for split, count in done.images.items())
    images = sum(done.images.values())
    print(f"Wrote {images:,} images ({splits}) with {done.boxes.total():,} boxes: {out}")


def _class_table(done: Exported) -> list[str]:
    """Each class's boxes in each split, and its id."""
    lines = ["".join(f"{heading:>8}" for heading in [*done.images, "id"]) + "  class"]
    for name, number in done.class_ids.items():
        counts = "".join(f"{done.boxes[split, name]:>8,}" for split in done.images)
        before = f" (was {done.renumbered[name]})" if name in done.renumbered else ""
        lines.append(f"{counts}{number:>8}  {name}{before}")
    return lines
