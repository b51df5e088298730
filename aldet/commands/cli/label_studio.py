"""The commands that talk to Label Studio."""

from pathlib import Path
from typing import Annotated

import typer

Url = Annotated[
    str | None, typer.Option(help="Label Studio's address. By default, LABEL_STUDIO_URL.")
]
Project = Annotated[
    str | None,
    typer.Option(help="A project's number or title. By default, that of the last push."),
]


def push(
    batch: Annotated[Path, typer.Argument(help="A folder that select or audit wrote.")],
    url: Url = None,
    project: Project = None,
) -> None:
    """Send a batch to Label Studio, with its images and pre-labels.

    Batches in one folder share a project, which the first of them makes. The token is read from
    LABEL_STUDIO_API_KEY.

    \b
    Example:
      aldet push round1 --url http://localhost:8080
    """
    from aldet.label_studio.push import push

    pushed = push(batch, url, project)
    for line in pushed.notes:
        print(line)
    print(f"Added {pushed.added:,} tasks to {pushed.title!r}: {pushed.url}")


def fetch(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the batches.")] = Path(),
    out: Annotated[
        Path | None, typer.Option(help="By default, label-studio.json in that folder.")
    ] = None,
    url: Url = None,
    project: Project = None,
) -> None:
    """Save the finished labels of all pushed batches.

    The file replaces the one fetched before. The token is read from LABEL_STUDIO_API_KEY.

    \b
    Example:
      aldet fetch --url http://localhost:8080
      aldet select --labels label-studio.json --pool frames --images 100 --out round2
    """
    from aldet.label_studio.fetch import fetch

    fetched = fetch(folder, out, url, project)
    for line in fetched.notes:
        print(line)
    print(f"Fetched {fetched.finished:,} finished tasks of {fetched.title!r}: {fetched.path}")
