"""Short names for content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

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
