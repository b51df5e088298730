"""An output that appears whole or not at all, and never in the place of another."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aldet.records.errors import AldetError
from aldet.records.files import remove
from aldet.runtime.locks import exclusive


@contextmanager
def staged(out: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a path whose file or folder becomes `out` if the block succeeds, and one for its work.

    After an interruption, the work waits beside `out` for the same command.
    """
    refuse_existing(out)
    partial = out.with_name(f".partial-{out.name}")
    if partial.is_file():
        raise AldetError(f"{partial} is where the output would be prepared. Give another --out.")
    own = partial / "aldet"  # whatever else lies there is not ours to remove
    scratch, work, lock = own / "out", own / "work", own / "lock"
    locked = False
    try:
        with exclusive(lock, f"Another command is writing {out}."):
            locked = True
            try:
                refuse_existing(out)  # the lock's last holder may have just written it
                remove(scratch)
                yield scratch, work
                refuse_existing(out)
                scratch.rename(out)
                remove(work)
            finally:
                remove(scratch)
                if not any(path.is_file() for path in work.rglob("*")):
                    remove(work)
    finally:
        if locked:  # only now: NFS cannot remove a folder while a file in it is open
            lock.unlink(missing_ok=True)
            with suppress(OSError):  # they stay unless they are empty
                own.rmdir()
                partial.rmdir()


def refuse_existing(path: Path) -> None:
    """An empty folder may be filled, unless its name is that of a file."""
    is_file_name = path.suffix.lower() in (".json", ".safetensors")
    if path.exists() and (is_file_name or not path.is_dir() or any(path.iterdir())):
        raise AldetError(f"{path} exists, and is never overwritten. Give a new name.")
