"""The commands and their options. Each imports what it needs, so that --help is quick."""

import gc
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from aldet.labelling.defaults import MIN_CONFIDENCE, NEAR
from aldet.records.errors import AldetError

app = typer.Typer(
    help="Active learning for object detection. Run a study with `dvc repro`.",
    context_settings={"max_content_width": 100},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ImageFolders = Annotated[
    list[Path] | None,
    typer.Option("--image-folder", help="Where the labelled images are, if not near the labels."),
]


@app.command()
def select(
    pool: Annotated[Path, typer.Option(help="The folder of unlabelled images.")],
    out: Annotated[Path, typer.Option(help="A new folder for the batch.")],
    images: Annotated[int | None, typer.Option(help="The budget, in images.")] = None,
    boxes: Annotated[int | None, typer.Option(help="Or the budget in estimated boxes.")] = None,
    money: Annotated[float | None, typer.Option(help="Or in money, at these two prices.")] = None,
    price_image: Annotated[float, typer.Option(help="What an image costs.")] = 0,
    price_box: Annotated[float, typer.Option(help="What each of its boxes adds.")] = 0,
    labels: Annotated[
        list[Path] | None, typer.Option(help="Labels so far, to train on. Repeat for each round.")
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Select from this output of another detector.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="Or use this saved model.")] = None,
    strategy: Annotated[str | None, typer.Option(help="By default, recommended.")] = None,
    params: Annotated[
        Path | None, typer.Option(help="A params.yaml whose model, train and score to use.")
    ] = None,
    image_folders: ImageFolders = None,
    earlier: Annotated[
        list[Path] | None,
        typer.Option(help="A batch already handed out. By default, all those beside --out."),
    ] = None,
    near: Annotated[
        float, typer.Option(help="Images closer than this are duplicates; 0 for copies only.")
    ] = NEAR,
    min_confidence: Annotated[float, typer.Option(help="Of the pre-labels.")] = MIN_CONFIDENCE,
    image_url: Annotated[
        str | None, typer.Option(help="Where Label Studio finds the batch's images, if hosted.")
    ] = None,
    seed: int = 0,
) -> None:
    """Choose the next images to label."""
    from aldet import api

    batch = api.select(
        pool,
        out,
        images=images,
        boxes=boxes,
        money=money,
        price_image=price_image,
        price_box=price_box,
        labels=labels or [],
        detections=detections,
        model=model,
        strategy=strategy,
        params=params,
        image_folders=image_folders or [],
        earlier=earlier,
        near=near,
        min_confidence=min_confidence,
        image_url=image_url,
        seed=seed,
    )
    for line in batch.notes:
        print(line)
    for reason, count in Counter(skip.reason for skip in batch.skipped).items():
        print(f"Skipped: {count:,} {reason} (see skipped.csv)")
    cost = sum(pick.expected_boxes or 0 for pick in batch.picks)
    about = f" with about {cost:,.0f} boxes" if cost else ""
    short = ", all that were left" if len(batch.picks) < (images or 0) else ""
    print(f"Selected {len(batch.picks):,} images{about} by {batch.method}{short}: {out}")


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(help="A label file, or a data set's folder.")],
    as_json: Json = False,
    draw: Annotated[
        Path | None, typer.Option(help="Draw a few images with their boxes into this new PNG.")
    ] = None,
    image_folders: ImageFolders = None,
) -> None:
    """Show what a data set holds, and what is wrong with it."""
    from aldet.commands.inspect import in_words, inspect

    found = inspect(path, image_folders or [], draw)
    print(json.dumps(found, indent=2) if as_json else in_words(found))


@app.command()
def evaluate(
    labels: Path,
    detections: Path,
    as_json: Json = False,
    split: Annotated[
        str | None, typer.Option(help="train, val or test. By default, those with detections.")
    ] = None,
    image_folders: ImageFolders = None,
    voc07: Annotated[bool, typer.Option("--voc07", help="VOC's 11-point AP, not COCO's.")] = False,
) -> None:
    """AP, TIDE errors and slices of any detector's output."""
    from aldet.commands import evaluate as shown
    from aldet.evaluation.files import evaluate_files

    result = evaluate_files(
        labels, detections, split, tuple(image_folders or ()), "voc07" if voc07 else "coco"
    )
    print(json.dumps(shown.as_json(*result), indent=2) if as_json else shown.in_words(*result))


@app.command()
def init(folder: Path) -> None:
    """Lay out a new study, with git and DVC set up."""
    from aldet.commands.init import init

    init(folder)
    print(f"Created a study in {folder}. Change to it and run `dvc repro`.")


@app.command()
def preset(
    name: Annotated[
        str,
        typer.Argument(
            help="demo, custom, bccd, bdd100k, bdd100k-3class, bdd100k-small, "
            "bccd-boxes, bdd100k-boxes, "
            "voc07, voc0712 or coco."
        ),
    ],
    data: Annotated[
        Path | None, typer.Option(help="The labels: a file, or the data set's folder.")
    ] = None,
    cycles: Annotated[
        int | None, typer.Option(min=0, max=999, help="Acquisition cycles after the first batch.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="Keep each video, folder, or ATTRIBUTE in one split.")
    ] = None,
    image_folders: ImageFolders = None,
    detector: Annotated[str | None, typer.Option(help="faster_rcnn or ssd.")] = None,
) -> None:
    """Write a complete params.yaml. The old one is kept as params.yaml.bak."""
    from aldet.commands.preset import write_preset

    write_preset(_study_folder(), name, data, cycles, group, image_folders or [], detector)
    print(
        f"Wrote params.yaml for {name}. Run the study, then make it the baseline that\n"
        "`dvc plots diff` compares experiments with:\n\n"
        f"  dvc repro\n  git add --all && git commit -m 'Run the {name} preset'"
    )


@app.command()
def strategies() -> None:
    """List the named strategies and their settings."""
    from aldet.acquisition.aggregations import AGGREGATIONS
    from aldet.acquisition.strategies import CODES, RECOMMENDED, UTILITIES
    from aldet.records.evidence import GIVES

    print(f"{'Utility':20}{'Passes':8}{'Detector':13}Value")
    for name, utility in UTILITIES.items():
        passes = utility.passes or ("T" if utility.sampled else int(utility.asks_model))
        able = [detector for detector, gives in GIVES.items() if utility.needs in gives]
        print(f"{name:19} {passes:<8}{able[0] if len(able) == 1 else 'both':13}{utility.summary}")
    print(f"\nT is score.samples. Aggregations: {', '.join(AGGREGATIONS)}.")
    print(f"`recommended` is {RECOMMENDED}.")
    print("A strategy is a utility (with its own aggregation), both as in bald-max, or a code:\n")
    print(f"{'Code':6}{'Utility':20}Aggregation")
    for code, (name, aggregation) in CODES.items():
        print(f"{code:6}{name:20}{aggregation}")


@app.command()
def grid(
    names: Annotated[
        list[str],
        typer.Argument(
            help="Strategies; `ceiling` for one training on all labels; `paper` for the "
            "first paper's 16 and the ceiling; `choi` for the second's eight; "
            "`cost` for the twelve of the study of cost."
        ),
    ],
    seeds: Annotated[str, typer.Option(help="Separated by commas.")] = "0,1,2",
    sweep: Annotated[
        list[str] | None, typer.Option(help="Also vary a setting: train.lr=0.003,0.01.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Runs at one time. By default, one for each GPU.")
    ] = None,
    part: Annotated[str, typer.Option(help="This machine's share of the seeds, as 1/2.")] = "1/1",
) -> None:
    """Run strategies x seeds as named DVC experiments, skipping those that have finished."""
    from aldet.commands.grid import run_grid

    run_grid(_study_folder(), names, seeds, sweep or [], jobs, part)


@app.command()
def compare(
    names: Annotated[
        list[str] | None, typer.Argument(help="Experiments, or patterns such as 'bald-*'.")
    ] = None,
    current: Annotated[
        bool, typer.Option("--current", help="Only runs with today's settings, data and code.")
    ] = False,
    sweep: Annotated[
        list[str] | None, typer.Option(help="A setting that may differ, such as train.lr.")
    ] = None,
) -> None:
    """Compare experiments with random: metrics/comparison.json and plots/comparison."""
    from aldet.commands.compare import run_compare

    run_compare(_study_folder(), names or [], current, sweep or [])


@app.command()
def prune(
    delete: Annotated[bool, typer.Option("--delete", help="Else it only lists them.")] = False,
) -> None:
    """Drop old checkpoints and stored features. Every selection and metric stays."""
    from aldet.commands.prune import prune

    prune(_study_folder(), delete)


@app.command()
def repair() -> None:
    """Remove DVC's lock files if a kill or a full disk has cut them off."""
    from aldet.commands.repair import repair

    repair(_study_folder())


def _study_folder() -> Path:
    if not Path("dvc.yaml").is_file():
        raise AldetError("There is no dvc.yaml here. Change to the study's folder.")
    return Path.cwd()


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # large label files make millions of objects, and no cycles
    try:
        app(prog_name="aldet")
    except (AldetError, OSError) as error:
        sys.exit(f"Error: {error}")
