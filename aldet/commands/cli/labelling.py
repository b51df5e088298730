"""The commands of a labelling round."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from aldet.commands.cli.options import (
    ClassMaps,
    ClassNumbers,
    DetectorClasses,
    ImageFolders,
    ImageIds,
    Rows,
    detection_options,
)
from aldet.labelling.defaults import FPS, HOLD_OUT, MIN_GAP, NEAR
from aldet.records.errors import first_few

Model = Annotated[
    str | None,
    typer.Option(help="Use this as it is: a model of ours, a hub name, a folder or a YOLO file."),
]
Detector = Annotated[
    str | None,
    typer.Option(help="Train this on the labels: a family, a hub name, a folder or a YOLO file."),
]
Params = Annotated[
    Path | None, typer.Option(help="A params.yaml whose model, train and score to use.")
]
Plugin = Annotated[
    Path | None, typer.Option(help="A Python file with detectors or strategies of your own.")
]
Classes = Annotated[
    list[str] | None,
    typer.Option(help="Your classes, as in car,bus, or a file of them. It needs no labels."),
]
Val = Annotated[
    list[Path] | None, typer.Option(help="Labels to judge the models on, and never to train on.")
]
Fps = Annotated[float, typer.Option(help="The frames to sample from each second of a video.")]


def select(
    pool: Annotated[
        Path, typer.Option(help="The folder of unlabelled images and videos, or one video.")
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the batch.")],
    images: Annotated[int | None, typer.Option(help="The budget, in images.")] = None,
    boxes: Annotated[int | None, typer.Option(help="Or the budget in estimated boxes.")] = None,
    money: Annotated[float | None, typer.Option(help="Or in money, at these two prices.")] = None,
    price_image: Annotated[float, typer.Option(help="What an image costs.")] = 0,
    price_box: Annotated[float, typer.Option(help="What each of its boxes adds.")] = 0,
    labels: Annotated[
        list[Path] | None, typer.Option(help="Labels so far, to train on. Repeat for each round.")
    ] = None,
    val: Val = None,
    hold_out: Annotated[
        float | None,
        typer.Option(
            help="The share of the batch to draw at random, for judging the models. "
            f"By default {HOLD_OUT}, or 0 if you have such labels."
        ),
    ] = None,
    again: Annotated[
        list[Path] | None,
        typer.Option(help="An earlier batch, whose images without labels are to come first."),
    ] = None,
    classes: Classes = None,
    fps: Fps = FPS,
    detections: Annotated[
        Path | None, typer.Option(help="Select from this output of another detector.")
    ] = None,
    model: Model = None,
    detector: Detector = None,
    strategy: Annotated[str | None, typer.Option(help="By default, recommended.")] = None,
    params: Params = None,
    plugin: Plugin = None,
    image_folders: ImageFolders = None,
    class_maps: ClassMaps = None,
    detector_classes: DetectorClasses = None,
    class_numbers: ClassNumbers = None,
    image_ids: ImageIds = None,
    rows: Rows = None,
    earlier: Annotated[
        list[Path] | None,
        typer.Option(help="A batch already handed out. By default, all those beside --out."),
    ] = None,
    near: Annotated[
        float, typer.Option(help="Images closer than this to another go last; 0 for none.")
    ] = NEAR,
    min_gap: Annotated[
        float, typer.Option(help="Skip frames within this many seconds of an earlier round's.")
    ] = MIN_GAP,
    min_confidence: Annotated[
        float | None,
        typer.Option(help="Of the pre-labels. By default, learnt for each class."),
    ] = None,
    image_url: Annotated[
        str | None, typer.Option(help="Where Label Studio finds the batch's images, if hosted.")
    ] = None,
    seed: int = 0,
) -> None:
    """Choose the next images to label.

    \b
    Example:
      aldet select --classes car,cone --pool frames/ --images 100 --out round1
      aldet select --labels export1.json --pool frames/ --boxes 1000 --out round2
    """
    from aldet import api

    reading = detection_options(class_maps, detector_classes, class_numbers, image_ids, rows)
    batch = api.select(
        pool,
        out,
        images=images,
        boxes=boxes,
        money=money,
        price_image=price_image,
        price_box=price_box,
        labels=labels or [],
        val=val or [],
        hold_out=hold_out,
        again=again or [],
        classes=classes or [],
        fps=fps,
        detections=detections,
        model=model,
        detector=detector,
        strategy=strategy,
        params=params,
        plugin=plugin,
        image_folders=image_folders or [],
        **vars(reading),
        earlier=earlier,
        near=near,
        min_gap=min_gap,
        min_confidence=min_confidence,
        image_url=image_url,
        seed=seed,
        on_note=_print_note,
    )
    for reason, count in Counter(skip.reason for skip in batch.skipped).items():
        print(f"Skipped: {count:,} {reason} (see skipped.csv)")
    cost = sum(pick.expected_boxes or 0 for pick in batch.picks)
    about = f" with about {cost:,.0f} boxes" if cost else ""
    short = ", all that were left" if len(batch.picks) < (images or 0) else ""
    print(f"Selected {len(batch.picks):,} images{about} by {batch.method}{short}: {out}")
    if held_out := sum(pick.held_out for pick in batch.picks):
        print(
            f"Held out: {held_out:,} of them, drawn at random. Label them like the rest. "
            "They judge the models, and are never trained on."
        )
    print(*batch.status, f"Status page: {out / 'status.html'}", sep="\n")


def status(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the batches.")] = Path(),
    labels: Annotated[
        list[Path] | None,
        typer.Option(help="Labels that came back since the last round, unless fetch wrote them."),
    ] = None,
    val: Val = None,
    out: Annotated[
        Path | None, typer.Option(help="The page. By default, status.html in that folder.")
    ] = None,
    pool: Annotated[Path | None, typer.Option(help="The last place to look for images.")] = None,
    image_folders: ImageFolders = None,
    class_maps: ClassMaps = None,
    plugin: Plugin = None,
) -> None:
    """Say how the rounds have gone, and whether another is worth it.

    \b
    Example:
      aldet status --labels export3.json
    """
    from aldet import api
    from aldet.status.wording import summary

    so_far = api.status(
        folder,
        labels=labels or [],
        val=val or [],
        out=out,
        pool=pool,
        image_folders=image_folders or [],
        class_map=detection_options(class_maps, None, None, None, None).class_map,
        plugin=plugin,
    )
    print(*summary(so_far), f"Status page: {so_far.page}", sep="\n")


def predict(
    pool: Annotated[Path, typer.Option(help="The folder of images and videos, or one video.")],
    out: Annotated[Path, typer.Option(help="A new .json file, or a new folder for YOLO text.")],
    labels: Annotated[
        list[Path] | None,
        typer.Option(help="Labels to train on; with --model, only their classes. Repeatable."),
    ] = None,
    classes: Classes = None,
    fps: Fps = FPS,
    model: Model = None,
    detector: Detector = None,
    params: Params = None,
    plugin: Plugin = None,
    image_folders: ImageFolders = None,
    class_maps: ClassMaps = None,
    format: Annotated[
        Literal["coco", "yolo"] | None, typer.Option(help="By default, as --out suggests.")
    ] = None,
    save_model: Annotated[
        Path | None, typer.Option(help="Keep the model in this new .safetensors file.")
    ] = None,
    seed: int = 0,
) -> None:
    """Detect the objects in a folder of images and videos.

    \b
    Example:
      aldet predict --labels labels.json --pool frames/ --out detections.json
    """
    from aldet import api

    found = api.predict(
        pool,
        out,
        labels=labels or [],
        classes=classes or [],
        fps=fps,
        model=model,
        detector=detector,
        params=params,
        plugin=plugin,
        image_folders=image_folders or [],
        class_map=detection_options(class_maps, None, None, None, None).class_map,
        format=format,
        save_model=save_model,
        seed=seed,
        on_note=_print_note,
    )
    if found.skipped:
        listed = first_few([f"{skip.image}: {skip.detail}" for skip in found.skipped])
        print(f"Skipped: {len(found.skipped):,} unreadable or repeated files{listed}")
    print(f"Wrote {sum(map(len, found.boxes)):,} detections in {len(found.images):,} images: {out}")


def _print_note(line: str) -> None:
    from aldet.runtime.progress import tqdm

    tqdm.write(line)  # above a progress bar, if one is running
    sys.stdout.flush()
