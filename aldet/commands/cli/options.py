"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ImageFolders = Annotated[
    list[Path] | None,
    typer.Option("--image-folder", help="Where the labelled images are, if not near the labels."),
]
