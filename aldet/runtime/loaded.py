"""The plugin files that this process has run. Workers and unfinished work rest on them too."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Plugin:
    source: str  # as it was read: the file may be edited meanwhile
    entries: list[tuple[str, str]]  # each one's table and name
    load_again: Callable[[], None]  # in another process


PLUGINS: dict[Path, Plugin] = {}
