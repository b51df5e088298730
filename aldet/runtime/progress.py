"""Progress bars that also suit a log file."""

import sys
import threading
from collections.abc import Iterable, Iterator

from tqdm import tqdm

__all__ = ["tqdm", "track"]

# Its own lock is a semaphore, for which Python starts a process that complains after a kill.
tqdm.set_lock(threading.RLock())


def track[Item](
    items: Iterable[Item], what: str, total: int, unit: str = "image"
) -> Iterator[Item]:
    pause = 0.2 if sys.stderr.isatty() else 30
    yield from tqdm(items, what, total, leave=False, unit=unit, mininterval=pause, delay=pause)
