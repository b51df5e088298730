"""The classes that --classes names, as people type them or save them."""

import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path

from aldet.datasets.classes import ClassList, misspelt
from aldet.datasets.formats.yolo_config import read_names
from aldet.datasets.parsing import read_lines, reading
from aldet.datasets.raw import tidy
from aldet.records.errors import AldetError, first_few

LIKE_A_FILE = re.compile(r"^(~|\.*)/|\.(txt|csv|tsv|names|labels|json|ya?ml)$", re.IGNORECASE)
NUMBERED = re.compile(r"(\d{1,9})(\s*[:,;\t]\s*|\.\s+| +)(\S.*)")
HEADINGS = {"id", "index", "name", "names", "class", "classes", "class_id", "class_name"}

Declared = list[tuple[str, int | None]]  # each class, with its id if it has one


def named_classes(given: str | Path | Sequence[str | Path]) -> ClassList:
    """Each of `given` is a file, or names with commas between them."""
    declared: Declared = []
    for each in [given] if isinstance(given, str | Path) else given:
        path = Path(os.path.expanduser(each))  # noqa: PTH111 (this one never raises)
        if os.path.isfile(path):  # noqa: PTH113 (nor does this, on a long list of names)
            with reading(path):
                found = _in_file(path)
        elif isinstance(each, Path) or LIKE_A_FILE.search(each):
            raise AldetError(f"There is no file {each}. Give --classes a file, or names: car,bus.")
        else:
            found = [(name, None) for line in each.splitlines() for name in _names(line)]
        if not found:
            raise AldetError(f"--classes {str(each)!r} names no class. Give some: car,bus.")
        declared += found
    classes = ClassList.of(declared, [])
    if twice := [fault.replace("the labels have", "it has") for fault in misspelt(classes.names)]:
        raise AldetError(f"Spell each class of --classes one way:{first_few(twice)}")
    return classes


def _in_file(path: Path) -> Declared:
    if path.suffix.lower() in (".yaml", ".yml"):
        return [(name, number) for number, name in read_names(path).items()]
    lines = [line for line in read_lines(path) if line and not line.startswith("# ")]
    if any("{" in line or "\0" in line for line in lines):
        raise AldetError(f"{path} is no list of names. If it holds labels, give it as --labels.")
    if lines[1:] and path.suffix.lower() == ".csv" and {*_names(lines[0].lower())} <= HEADINGS:
        del lines[0]
    rows = [match for line in lines if (match := NUMBERED.fullmatch(line))]
    numbered = [(name, int(row[1])) for row in rows for name in _names(row[3])]
    # A mere space after a number may be part of the name, as in `10 euro`.
    if (
        rows
        and len(lines) == len(rows) == len(numbered)
        and (rows[0][2] != " " or rows[0][1] == "0")
    ):
        return list(numbered)
    cells = [_names(line) for line in lines]
    if lines[1:] and any(len({each.isdecimal() for each in row}) > 1 for row in cells):
        raise AldetError(f"{path} is a table. Give a name on each line, or a number and a name.")
    return [(name, None) for row in cells for name in row]


def _names(line: str) -> list[str]:
    """Also of a Python or JSON list. A name in double quotes may hold a comma."""
    line = re.sub(r"^\[(.*)\]$|^[][]$|^- ", r"\1", line.strip())
    separator = next((each for each in ",;\t" if each in line), ",")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [name for cell in cells if (name := re.sub(r"^'(.*)'$", r"\1", tidy(cell)))]
