"""The folder of stored features, which all of a user's studies and rounds share."""

import math
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from aldet.records.errors import AldetError
from aldet.records.files import replacing

GB = 10**9
DEFAULT_LIMIT = 20  # GB
LEAVE_FREE = 0.1  # of the disk
IN_USE = 3600  # seconds since an entry was read. Dropping newer ones would make a big pool thrash.
RECOUNT_AFTER = 0.02  # of the limit, once it is written: other processes may be writing too
# Nothing else in the folder is ever deleted. A killed process can leave a partial one.
ENTRY = re.compile(r"(\.partial-\d+-)?[0-9a-f]{16}\.aldet-features")


def store_folder() -> Path:
    usual = platformdirs.user_cache_path("aldet") / "features"
    return Path(os.environ.get("ALDET_FEATURES") or usual).expanduser().absolute()


def store_limit() -> int:
    """In bytes."""
    given = os.environ.get("ALDET_FEATURES_GB") or str(DEFAULT_LIMIT)
    if not re.fullmatch(r"\d+\.?\d*", given):
        raise AldetError(f"ALDET_FEATURES_GB is {given!r}. Give a number, or 0 to store nothing.")
    return int(float(given) * GB)


class Store:
    """Entries by a digest of all that they rest on, so that a stale one is never asked for."""

    def __init__(self) -> None:
        self.folder, self.limit = store_folder(), store_limit()
        self._size = 0
        self._written = math.inf  # since the entries were last counted
        self._idle: list[tuple[float, int, Path]] = []  # the longest unused last

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.aldet-features"

    def entries(self) -> list[tuple[float, int, Path]]:
        """When each was last used, its size and its file."""
        found = []
        for path in filter(lambda path: ENTRY.fullmatch(path.name), self.folder.glob("*")):
            with suppress(FileNotFoundError):  # another process may be making room
                found.append(((status := path.stat()).st_mtime, status.st_size, path))
        return found

    def use(self, key: str) -> Path:
        """An entry's file, which may be missing. It now counts as the last that was used."""
        path = self.path(key)
        with suppress(OSError):  # a store may be read-only
            os.utime(path)
        return path

    def write(self, key: str, content: bytes) -> None:
        """Without room or permission nothing is stored, and the features are computed again."""
        with suppress(OSError):
            if self._make_room(len(content)):
                with replacing(self.path(key)) as scratch:
                    scratch.write_bytes(content)

    def clear(self) -> None:
        for _, _, path in self.entries():
            path.unlink(missing_ok=True)

    def _make_room(self, needed: int) -> bool:
        if needed > self.limit:
            return False
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._written + needed > RECOUNT_AFTER * self.limit:
            entries = sorted(self.entries(), reverse=True)
            self._size, self._written = sum(size for _, size, _ in entries), 0
            self._idle = [each for each in entries if each[0] < time.time() - IN_USE]
        disk = shutil.disk_usage(self.folder)
        limit = min(self.limit, self._size + disk.free - LEAVE_FREE * (disk.used + disk.free))
        while self._size + needed > limit and self._idle:
            used, size, path = self._idle.pop()
            if path.exists() and path.stat().st_mtime == used:
                path.unlink()
                self._size -= size
        if self._size + needed > limit:
            return False
        self._size += needed
        self._written += needed
        return True
