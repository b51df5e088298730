"""Stored records: versioned, and written whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from aldet.records.errors import AldetError

FORMAT = 3  # each format only adds fields, whose defaults are what the earlier ones meant
LISTING = ".aldet-files.json"  # the files that aldet last wrote into a folder
RECORD_MARK = b'{\n "format": '  # how `save` begins a file
MARK_WITHIN = 500  # bytes


class _Stamp(msgspec.Struct):
    format: int


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    remove(scratch)
    try:
        yield scratch
        if path.is_dir():  # moved aside first, so that no half of it is ever in its place
            remove(path.rename(scratch.with_name(f"{scratch.name}-old")))
        scratch.replace(path)
    finally:
        remove(scratch)


@contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder. Its files replace those written last time, and all others stay."""
    if folder.is_file():
        set_aside(folder)
    scratch, listing = folder.with_name(f".partial-{os.getpid()}-{folder.name}"), folder / LISTING
    remove(scratch)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        names = sorted(file.name for file in scratch.iterdir())
        earlier = json.loads(listing.read_bytes()) if listing.is_file() else []
        for file in list(folder.glob("*")):
            if file.name in earlier and file.name not in names:
                file.unlink()
        for name in set(names) - set(earlier):
            set_aside(folder / name)
        (scratch / LISTING).write_text(json.dumps(names))
        for name in [LISTING, *names]:
            with replacing(folder / name) as new:
                shutil.move(scratch / name, new)
    finally:
        remove(scratch)


def back_up(file: Path) -> Path:
    """Keep a copy as NAME.bak, or NAME.bak2 and so on. No earlier copy is ever replaced."""
    content = file.read_bytes()
    copy = next(each for each in _backups(file) if not each.exists() or _holds(each, content))
    with replacing(copy) as scratch:
        scratch.write_bytes(content)
    return copy


def set_aside(path: Path, mark: bytes | None = None) -> None:
    """Rename what has the name of a result, unless it is an earlier one: those have `mark`."""
    if not path.exists() or (mark and path.is_file() and mark in path.read_bytes()[:MARK_WITHIN]):
        return
    kept = path.rename(next(each for each in _backups(path) if not each.exists()))
    print(f"Kept the old {path} as {kept.name}.")


def _backups(path: Path) -> Iterator[Path]:
    return (path.with_name(f"{path.name}.bak{n if n > 1 else ''}") for n in count(1))


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def encode(record: Any) -> bytes:
    return msgspec.json.encode({"format": FORMAT, **msgspec.to_builtins(record)})


def decode[Record](data: bytes | str, kind: type[Record], source: object) -> Record:
    try:
        version = msgspec.json.decode(data, type=_Stamp).format
        if version > FORMAT:
            raise AldetError(
                f"{source} has format {version}, and this aldet reads up to {FORMAT}. "
                "Upgrade aldet."
            )
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise AldetError(f"{source} is damaged ({error}). Restore or rebuild it.") from error


def save(path: Path, record: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(encode(record), indent=1) + b"\n")


def load[Record](path: Path, kind: type[Record]) -> Record:
    if not path.is_file():
        raise AldetError(f"{path} is missing. Build it with `dvc repro`.")
    return decode(path.read_bytes(), kind, path)


def save_arrays(path: Path, header: Any, arrays: dict[str, Any]) -> None:
    """For tables too large for JSON: an .npz file that holds a record beside its arrays."""
    with replacing(path) as scratch:
        np.savez(scratch, header=np.frombuffer(encode(header), np.uint8), **arrays)


def load_arrays[Record](path: Path, kind: type[Record]) -> tuple[Record, dict[str, NDArray[Any]]]:
    with np.load(path) as stored:
        arrays = dict(stored)
    return decode(arrays.pop("header").tobytes(), kind, path), arrays
