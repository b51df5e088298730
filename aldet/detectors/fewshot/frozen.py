"""Networks that a stored model names, and does not hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from aldet.records.errors import AldetError
from aldet.runtime.digests import digest


def hub_source(name: str) -> str | Path:
    """An absolute path is a folder, and anything else a hub name."""
    return Path(name) if Path(name).is_absolute() else name


def content_digest(weights: Mapping[str, NDArray[Any]]) -> str:
    """Of the values alone, since libraries rename and reorder weights between their versions."""
    return digest(*sorted(digest(each.tobytes()) for each in weights.values()))


def refuse_changed(name: str, found: str, expected: str) -> None:
    if found != expected:
        raise AldetError(
            f"The weights of {name} are not those that this model was built on. Restore them, or "
            "train again; in a study, with `dvc repro --force pretrained && dvc repro`."
        )
