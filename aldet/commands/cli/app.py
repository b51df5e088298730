"""The `aldet` command."""

import gc
import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from aldet import __version__
from aldet.commands.cli import audit, data, export, label_studio, labelling, study
from aldet.records.errors import AldetError

Command = Callable[..., object]

GROUPS: dict[str, list[Command]] = {
    "Label your images": [
        labelling.select,
        label_studio.push,
        label_studio.fetch,
        labelling.status,
        audit.audit,
        export.export,
    ],
    "Look at data and detectors": [data.inspect, labelling.predict, data.evaluate],
    "Compare strategies": [study.init, study.preset, study.strategies, study.grid, study.compare],
    "Upkeep": [study.cache, study.prune, study.repair, study.upgrade],
}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in GROUPS.items():
            names = [command.__name__ for command in commands]
            rows = [(f"{name:10}", self.commands[name].get_short_help_str(80)) for name in names]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=GroupedCommands,
    help="Active learning for object detection: choose the images to label next.",
    epilog="`aldet COMMAND --help` has an example. A study runs with `dvc repro`.",
    context_settings={"max_content_width": 100},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in chain(*GROUPS.values()):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"aldet {__version__}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option(
        "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
    ),
]


@app.callback()
def _load_the_studys_plugins(context: typer.Context, _version: Version = False) -> None:
    # Those left out use no plugin, and must work while the file has an error.
    if context.invoked_subcommand not in ("init", "upgrade", "cache") and Path("dvc.yaml").exists():
        from aldet.study.pin import is_study, load_study_plugins

        if is_study(Path()):
            load_study_plugins(Path())


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # large label files make millions of objects, and no cycles
    try:
        app(prog_name="aldet")
    except (AldetError, OSError) as error:
        sys.exit(f"Error: {error}")
