"""The commands of a study."""

from pathlib import Path
from typing import Annotated

import typer

from aldet.commands.cli.options import ImageFolders
from aldet.records.errors import AldetError


def init(folder: Path) -> None:
    """Lay out a new study, with git and DVC set up.

    \b
    Example:
      aldet init my-study
    """
    from aldet.commands.init import init

    init(folder)
    print(f"Created a study in {folder}. Change to it and run `dvc repro`.")


def upgrade() -> None:
    """Move this study to the installed aldet. Its settings, plugins and experiments stay.

    \b
    Example:
      cd my-study && aldet upgrade
    """
    from aldet.commands.init import upgrade

    if changed := upgrade(Path.cwd()):
        print(f"Wrote {', '.join(changed)}.\nReview them with `git diff`, commit, and `dvc repro`.")
    else:
        print("This study is up to date.")


def preset(
    name: Annotated[
        str,
        typer.Argument(
            help="demo, custom, bccd, bdd100k, bdd100k-3class, bdd100k-small, "
            "aquarium-boxes, bccd-boxes, bdd100k-boxes, voc-boxes, "
            "voc07, voc0712 or coco."
        ),
    ],
    data: Annotated[
        list[Path] | None,
        typer.Option(help="The labels: a file, or the data set's folder. Repeat it for more."),
    ] = None,
    cycles: Annotated[
        int | None, typer.Option(min=0, max=999, help="Acquisition cycles after the first batch.")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            help="Besides clips and copies, keep each video, folder or ATTRIBUTE in one split."
        ),
    ] = None,
    image_folders: ImageFolders = None,
    detector: Annotated[
        str | None,
        typer.Option(
            help="A family that `aldet strategies` lists, a Hugging Face hub name or folder, "
            "or a YOLO file."
        ),
    ] = None,
) -> None:
    """Write a complete params.yaml.

    The old one is kept as params.yaml.bak, .bak2 and so on.

    \b
    Examples:
      aldet preset custom --data labels.json
      aldet preset bccd --data BCCD_Dataset --detector ssd
    """
    from aldet.commands.preset import write_preset

    write_preset(_study_folder(), name, data or [], cycles, group, image_folders or [], detector)
    print(
        f"Wrote params.yaml for {name}. Run the study, then make it the baseline that\n"
        "`dvc plots diff` compares experiments with:\n\n"
        f"  dvc repro\n  git add --all && git commit -m 'Run the {name} preset'"
    )


def strategies() -> None:
    """List the strategies, and the detectors for each.

    \b
    Example:
      aldet strategies | grep ssd
    """
    from aldet.acquisition.aggregations import AGGREGATIONS
    from aldet.acquisition.strategies import CODES, RECOMMENDED, UTILITIES, find_strategy
    from aldet.detectors.families import FAMILIES
    from aldet.round.checks import usable_families

    print(f"{'Utility':20}{'Passes':8}{'Value':53}Detectors")
    for name, utility in UTILITIES.items():
        passes = utility.passes or ("T" if utility.sampled else int(utility.asks_model))
        able = usable_families(find_strategy(name))
        listed = "all" if len(able) == len(FAMILIES) else ", ".join(able) or "none"
        print(f"{name:19} {passes:<8}{utility.summary:52} {listed}")
    print(f"\nT is score.samples. Aggregations: {', '.join(AGGREGATIONS)}.")
    print(f"Detectors: {', '.join(FAMILIES)}.")
    print(f"`recommended` is {RECOMMENDED}.")
    print("A strategy is a utility (with its own aggregation), both as in bald-max, or a code:\n")
    print(f"{'Code':6}{'Utility':20}Aggregation")
    for code, (name, aggregation) in CODES.items():
        print(f"{code:6}{name:20}{aggregation}")


def grid(
    names: Annotated[
        list[str],
        typer.Argument(
            help="Strategies, or these names: `ceiling` trains once on all labels; `paper` is the "
            "16 strategies of Schneegans et al. and the ceiling; `choi` is the eight of Choi et "
            "al.; `cost` is twelve strategies to compare under a budget in boxes."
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
    records: Annotated[
        Path | None,
        typer.Option(help="A folder for each run's small record. Runs found there are skipped."),
    ] = None,
) -> None:
    """Run several strategies with several seeds.

    Each run becomes a named DVC experiment. Those that have finished are skipped.

    \b
    Example:
      aldet grid random recommended ceiling --seeds 0,1,2
    """
    from aldet.commands.grid import run_grid

    run_grid(_study_folder(), names, seeds, sweep or [], jobs, part, records)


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
    against: Annotated[
        str | None,
        typer.Option(
            help="The baseline: a strategy, or one variant, such as 'random, train.lr=0.01'.",
            show_default="random",
        ),
    ] = None,
    metric: Annotated[str, typer.Option(help="To judge by: ap50, or ap for COCO's AP.")] = "ap50",
    records: Annotated[
        Path | None, typer.Option(help="Compare the runs recorded in this folder. Needs no study.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder to write metrics/ and plots/ in.")] = Path(),
) -> None:
    """Compare strategies, and say what each saves.

    It writes metrics/comparison.json, and a page with figures in plots/comparison.

    \b
    Examples:
      aldet compare --current
      aldet compare --records runs --against entropy --metric ap
    """
    from aldet.commands.compare import Question, compare_experiments, compare_records

    question = Question(names or [], sweep or [], metric.lower(), against)
    if records is None:
        compare_experiments(_study_folder(), question, current, out)
    elif current:
        raise AldetError("--current is for a study's experiments. With --records, name the runs.")
    else:
        compare_records(records, question, out)


def prune(
    delete: Annotated[bool, typer.Option("--delete", help="Else it only lists them.")] = False,
) -> None:
    """Drop old checkpoints and stored features. Every selection and metric stays.

    \b
    Example:
      aldet prune --delete
    """
    from aldet.commands.prune import prune

    prune(_study_folder(), delete)


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete them.")] = False,
) -> None:
    """Show or clear the stored features.

    They spare a frozen network a second pass over an image.

    \b
    Example:
      aldet cache --clear
    """
    from aldet.runtime.store import GB, Store

    store = Store()
    sizes = [size for _, size, _ in store.entries()]
    held = f"{len(sizes):,} files, {sum(sizes) / GB:,.2f} GB"
    if clear:
        store.clear()
        print(f"Deleted {held}, from {store.folder}. They are computed again when needed.")
    else:
        print(f"{store.folder}: {held}, of at most {store.limit / GB:g} GB.")
        print("ALDET_FEATURES sets the folder, and ALDET_FEATURES_GB the limit.")


def repair() -> None:
    """Mend a study after a kill or a full disk.

    It sets DVC's lock files aside if they were cut off.

    \b
    Example:
      aldet repair && dvc repro
    """
    from aldet.commands.repair import repair

    repair(_study_folder())


def _study_folder() -> Path:
    from aldet.study.pin import check_version

    if not Path("dvc.yaml").is_file():
        raise AldetError("There is no dvc.yaml here. Change to the study's folder.")
    check_version(Path.cwd())
    return Path.cwd()
