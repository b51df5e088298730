"""A user's own detectors and strategies, in a file of their own.

Such a file imports all that it needs from here: these names stay when the library's files move.
"""

import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from aldet.acquisition.aggregations import AGGREGATIONS
from aldet.acquisition.rounds import Order, PoolValues, Round
from aldet.acquisition.strategies import CODES, UTILITIES, Utility
from aldet.datasets.pixels import load_image
from aldet.detectors.families import FAMILIES
from aldet.detectors.protocol import Detector, Predictor
from aldet.records.boxes import iou
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need, Request, View
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings, TrainSettings
from aldet.runtime.digests import digest
from aldet.runtime.loaded import PLUGINS, Plugin
from aldet.training.job import TrainingJob

__all__ = [
    "AldetError",
    "Checkpoint",
    "Detections",
    "Detector",
    "Evidence",
    "ImageSet",
    "ModelSettings",
    "Need",
    "Order",
    "PoolValues",
    "Predictor",
    "Request",
    "Round",
    "TrainSettings",
    "TrainingJob",
    "Utility",
    "View",
    "iou",
    "load_image",
    "load_plugins",
    "unload_plugins",
]

# For each table of a plugin file: the library's table that it adds to, and what an entry must be.
_TABLES: dict[str, tuple[dict[str, Any], str, Callable[[object], bool]]] = {
    "UTILITIES": (UTILITIES, "a Utility", lambda entry: isinstance(entry, Utility)),
    "AGGREGATIONS": (AGGREGATIONS, "a function", callable),
    "DETECTORS": (
        FAMILIES,
        "a subclass of Detector",
        lambda entry: isinstance(entry, type) and issubclass(entry, Detector),
    ),
}
_OTHER_STRATEGIES = {*CODES, "recommended", "ceiling", "paper", "choi", "cost"}
_RESERVED = {"UTILITIES": _OTHER_STRATEGIES, "AGGREGATIONS": {"auto"}}


def load_plugins(path: Path | str) -> None:
    """Run a Python file, and add its UTILITIES, AGGREGATIONS and DETECTORS to aldet's.

    Loading a file again takes up its edits. Its folder is not searched for other modules.
    """
    file = Path(path).expanduser().resolve()
    try:
        source = decode_source(file.read_bytes())
    except OSError as error:
        raise AldetError(f"The plugin file {path} cannot be read: {error.strerror}.") from None
    except SyntaxError, UnicodeError:
        raise AldetError(f"The plugin file {path} is not text. Save it as UTF-8.") from None
    if all(source != plugin.source for plugin in PLUGINS.values()):
        _load(file, source)


def unload_plugins() -> None:
    """Leave only the built-in entries, as before going on to another study."""
    for file in list(PLUGINS):
        _unload(file)


def _load(file: Path, source: str) -> None:
    _unload(file)
    module = _run(file, source)
    if not any(hasattr(module, table) for table in _TABLES):
        raise AldetError(f"{file} defines none of the tables {', '.join(_TABLES)}. Add one.")
    for table in _TABLES:
        _check(file, table, getattr(module, table, {}))
    entries = [(table, name) for table in _TABLES for name in getattr(module, table, {})]
    for table, name in entries:
        _TABLES[table][0][name] = getattr(module, table)[name]
    PLUGINS[file] = Plugin(source, entries, load_again=partial(_load, file, source))


def _unload(file: Path) -> None:
    if plugin := PLUGINS.pop(file, None):
        for table, name in plugin.entries:
            del _TABLES[table][0][name]


def _run(file: Path, source: str) -> ModuleType:
    """Pickle finds a function by its module's name, so that name is the same in every process."""
    module = ModuleType(f"aldet_plugin_{digest(source)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        line = lines[-1] if lines else getattr(error, "lineno", None) or 1
        cause = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        if isinstance(error, ModuleNotFoundError):
            cause += ". Install it: no file beside a plugin file is imported"
        raise AldetError(f"{file}, line {line}: {cause}") from error
    return module


def _check(file: Path, table: str, entries: object) -> None:
    known, kind, fits = _TABLES[table]
    if not isinstance(entries, Mapping):
        raise AldetError(f'In {file}, {table} must be a dictionary: {{"name": {kind}}}.')
    for name, entry in entries.items():
        where = f"In {file}, {table}[{name!r}]"
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise AldetError(
                f"{where} needs a name of letters, digits and _, starting with a letter."
            )
        if name in known or name in _RESERVED.get(table, ()):
            owners = [other for other, each in PLUGINS.items() if (table, name) in each.entries]
            owner = owners[0] if owners else "aldet"
            raise AldetError(f"{where} has a name that {owner} already uses. Choose another.")
        if not fits(entry):
            raise AldetError(f"{where} must be {kind}.")
