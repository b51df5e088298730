"""Where unfinished work waits for the next attempt, under a name that only that work has."""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from aldet.records.errors import AldetError
from aldet.records.files import remove

LIBRARY = Path(__file__).parents[1]


def digest(*parts: bytes | memoryview | str) -> str:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return whole.hexdigest()[:16]


def code_digest(names: Iterable[str], library: Path = LIBRARY) -> str:
    """Of the library's modules and packages of these names, whatever their line ends."""
    places = [library / name for name in names]
    files = sorted(f for each in places for f in (each.rglob("*.py") if each.is_dir() else [each]))
    return digest(*(file.read_text("utf-8") for file in files))


RUNNING_CODE = code_digest(["."])  # read now: the files may be edited while it runs


@dataclass(frozen=True)
class Workspace:
    """By default, nothing outlasts the call."""

    folder: Path | None = None
    features: Path | None = None  # the store of a frozen backbone's maps
    processes: int = 1

    @contextmanager
    def place(self, *inputs: bytes | str) -> Iterator[Path]:
        """A folder that work on other inputs, or by other code, never gets."""
        if self.folder is None:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)
            return
        folder = self.folder / digest(RUNNING_CODE, *inputs)
        folder.mkdir(parents=True, exist_ok=True)
        for leftover in folder.glob(".partial-*"):
            remove(leftover)
        yield folder


@contextmanager
def exclusive(lock: Path, refusal: str) -> Iterator[None]:
    """The system frees the lock however its holder ends. A killed run's stage takes a moment."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=2)
    except Timeout:
        raise AldetError(f"{refusal} Wait for it, or stop it.") from None
    with held:
        yield


def end_with(parent: psutil.Process) -> None:
    """A killed parent cannot stop its children, which would then run beside the next attempt."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
