"""Short names for content, and for code whatever its comments and formatting."""

import ast
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from aldet.records.files import replacing

LIBRARY = Path(__file__).parents[1]


def digest(*parts: bytes | memoryview | str) -> str:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return whole.hexdigest()[:16]


def syntax_digest(tree: ast.AST) -> str:
    """All code is hashed here: its syntax, without comments, docstrings and formatting."""
    return digest(ascii(_syntax(tree)))


def sources_digest(sources: list[str]) -> str:
    """Of whole modules. Parsing is slow, so the answer is kept beside Python's own bytecode."""
    kept = LIBRARY / "__pycache__" / f"{digest(Path(__file__).read_bytes(), *sources)}.digest"
    with suppress(OSError):
        return kept.read_text("ascii")
    found = digest(*(syntax_digest(ast.parse(source)) for source in sources))
    with suppress(OSError), replacing(kept) as scratch:
        scratch.write_text(found, "ascii")
    return found


def read_sources(names: Iterable[str], library: Path = LIBRARY) -> list[str]:
    """The library's modules and packages of these names."""
    places = [library / name for name in names]
    files = sorted(f for each in places for f in (each.rglob("*.py") if each.is_dir() else [each]))
    return [file.read_text("utf-8") for file in files]


def code_digest(names: Iterable[str], library: Path = LIBRARY) -> str:
    return sources_digest(read_sources(names, library))


def _syntax(node: object) -> object:
    """Unlike `ast.dump` it leaves out empty fields, to which new versions of Python add."""
    if isinstance(node, list):
        return [_syntax(each) for each in node if not does_nothing(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _syntax(value)) for name, value in ast.iter_fields(node)]
    return type(node).__name__, [field for field in fields if field[1] not in (None, [])]


def does_nothing(node: object) -> bool:
    """A docstring, `...` or `pass`."""
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return constant or isinstance(node, ast.Pass)
