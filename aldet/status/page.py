"""The status as one page that needs no network and runs no script."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from aldet.records.errors import AldetError
from aldet.records.files import MARK_WITHIN, replacing
from aldet.status import outlook, wording
from aldet.status.records import Status

PAGE = "status.html"
MARK = b'<meta name="generator" content="aldet status">'
MOST_LISTED = 200  # outstanding images of a batch


def check_page(path: Path) -> None:
    if path.exists() and not (path.is_file() and MARK in path.read_bytes()[:MARK_WITHIN]):
        raise AldetError(f"{path} exists, and is not a status page. Give another name as --out.")


@cache
def _template() -> Template:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return pages.get_template("page.html")


def write_page(path: Path, status: Status) -> None:
    page = _template().render(
        status=status, words=wording, worthwhile=outlook.WORTHWHILE, most_listed=MOST_LISTED
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
