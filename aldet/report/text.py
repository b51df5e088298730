"""Keeping users' names as text in spreadsheets, Markdown and LaTeX."""

import re
from pathlib import Path

import pandas as pd

from aldet.records.files import replacing

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
    "\n": " ",
}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run a cell that begins with =, +, - or @, so it gets an apostrophe."""
    texts = table.select_dtypes(exclude="number").columns
    safe = table.assign(
        **{name: table[name].replace(r"^(\s*[=+\-@])", r"'\1", regex=True) for name in texts}
    )
    with replacing(path) as scratch:
        # A cell is quoted if it holds part of the line end. With "\n" alone, "\r" would split rows.
        safe.to_csv(scratch, index=False, float_format="%.6g", lineterminator="\r\n")


def latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def markdown(text: str) -> str:
    """An underscore inside a word marks nothing, and stays readable."""
    return re.sub(r"([\\`*|<>&~$\[\]]|\b_|_\b)", r"\\\1", text.replace("\n", " "))
