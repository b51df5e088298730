"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable, Sequence


class AldetError(Exception):
    """A fault in the settings or the data. The message names the cause and the remedy."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not known."""
    names = list(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Choose from: {', '.join(names)}."


def first_few(items: Sequence[str], most: int = 5) -> str:
    """An indented list that stays short however many faults there are."""
    rest = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return "".join(f"\n  {item}" for item in [*items[:most], *rest])
