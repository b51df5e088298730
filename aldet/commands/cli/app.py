"""The `aldet` command."""

import gc
import sys
from pathlib import Path

import typer

from aldet.commands.cli import audit, data, export, label_studio, labelling, study
from aldet.records.errors import AldetError

app = typer.Typer(
    help="Active learning for object detection. Run a study with `dvc repro`.",
    context_settings={"max_content_width": 100},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (labelling.select, labelling.predict, data.inspect, data.evaluate):
    app.command()(command)
for command in (label_studio.push, label_studio.fetch, audit.audit, export.export):
    app.command()(command)
for name in ("init", "upgrade", "preset", "strategies", "grid", "compare", "prune", "repair"):
    app.command()(getattr(study, name))
app.command()(study.cache)


@app.callback()
def _load_the_studys_plugins(context: typer.Context) -> None:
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
