"""Where unfinished work waits for the next attempt, under a name that only that work has."""

import ast
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from aldet.records.files import remove
from aldet.runtime.digests import digest, read_sources, sources_digest, syntax_digest
from aldet.runtime.loaded import PLUGINS

RUNNING_CODE = read_sources(["."])  # read now: the files may be edited while it runs


@dataclass(frozen=True)
class Scratch:
    """By default, nothing outlasts the call."""

    folder: Path | None = None
    processes: int = 1

    @contextmanager
    def place(self, *inputs: bytes | str) -> Iterator[Path]:
        """A folder that work on other inputs, or by other code, never gets."""
        if self.folder is None:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)
            return
        plugins = [syntax_digest(ast.parse(plugin.source)) for plugin in PLUGINS.values()]
        folder = self.folder / digest(sources_digest(RUNNING_CODE), *plugins, *inputs)
        folder.mkdir(parents=True, exist_ok=True)
        for leftover in folder.glob(".partial-*"):
            remove(leftover)
        yield folder
