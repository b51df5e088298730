"""Keeping two runs out of each other's way."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from aldet.records.errors import AldetError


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
