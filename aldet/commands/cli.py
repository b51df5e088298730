"""The commands and their options. Each imports what it needs, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from aldet.records.errors import AldetError

app = typer.Typer(
    help="Active learning for object detection. Run a study with `dvc repro`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def preset(
    name: Annotated[
        str, typer.Argument(help="demo, bccd, bdd100k, bdd100k-3class or bdd100k-small.")
    ],
    data: Annotated[Path | None, typer.Option(help="The data set's folder.")] = None,
    cycles: Annotated[
        int | None, typer.Option(min=0, max=999, help="Acquisition cycles after the first batch.")
    ] = None,
) -> None:
    """Write a complete params.yaml. The old one is kept as params.yaml.bak."""
    from aldet.commands.preset import write_preset

    write_preset(_study_folder(), name, data, cycles)
    print(
        f"Wrote params.yaml for {name}. Run the study, then make it the baseline that\n"
        "`dvc plots diff` compares experiments with:\n\n"
        f"  dvc repro\n  git commit -am 'Run the {name} preset'"
    )


@app.command()
def strategies() -> None:
    """List the named strategies and their settings."""
    from aldet.acquisition.aggregations import AGGREGATIONS
    from aldet.acquisition.strategies import CODES, UTILITIES

    print(f"{'Utility':20}{'Passes':8}Value")
    for name, utility in UTILITIES.items():
        passes = "T" if utility.sampled else int(bool(utility.needs))
        print(f"{name:19} {passes:<8}{utility.summary}")
    print(f"\nT is score.samples. Aggregations: {', '.join(AGGREGATIONS)}.")
    print("A strategy is a utility (aggregated by mean), both as in bald-max, or a code:\n")
    print(f"{'Code':6}{'Utility':20}Aggregation")
    for code, (name, aggregation) in CODES.items():
        print(f"{code:6}{name:20}{aggregation}")


@app.command()
def grid(
    names: Annotated[
        list[str],
        typer.Argument(
            help="Strategies; `ceiling` for one training on all labels; `paper` for the "
            "paper's 16 and the ceiling."
        ),
    ],
    seeds: Annotated[str, typer.Option(help="Separated by commas.")] = "0,1,2",
    sweep: Annotated[
        list[str] | None, typer.Option(help="Also vary a setting: train.lr=0.003,0.01.")
    ] = None,
) -> None:
    """Run strategies x seeds as named DVC experiments, skipping those that have finished."""
    from aldet.commands.grid import run_grid

    run_grid(_study_folder(), names, seeds, sweep or [])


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


def _study_folder() -> Path:
    if not Path("dvc.yaml").is_file():
        raise AldetError("There is no dvc.yaml here. Change to the study's folder.")
    return Path.cwd()


def main() -> None:
    try:
        app(prog_name="aldet")
    except AldetError as error:
        sys.exit(f"Error: {error}")
