"""Starting the workers of a pool or a data loader by fork, where that is safe.

Python's default, a fork server, runs the caller's script again in each worker, keeps the
environment of its first use, and imports from the current folder.
"""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def forking() -> Iterator[None]:
    before = multiprocessing.get_start_method(allow_none=True)
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork", force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(before, force=True)
