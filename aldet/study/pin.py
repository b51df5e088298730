"""The aldet that a study was made with. DVC cannot see an installed package change."""

from pathlib import Path

from aldet import __version__
from aldet.plugins import load_plugins
from aldet.records.errors import AldetError
from aldet.runtime.digests import LIBRARY, code_digest

PIN = "aldet-version"  # the version, and a digest, since a version's code can be edited
PLUGIN_FILE = "plugins.py"


def running_version() -> str:
    return f"{__version__} {code_digest(['.'])}"


def is_study(root: Path) -> bool:
    return (root / "dvc.yaml").is_file() and (root / "stages" / "entry.py").is_file()


def holds_library(root: Path) -> bool:
    """As aldet's own checkout does, and a study made by 0.2.0."""
    return (root / "aldet" / "__init__.py").is_file()


def load_study_plugins(root: Path) -> None:
    if (root / PLUGIN_FILE).is_file():
        load_plugins(root / PLUGIN_FILE)


def check_version(root: Path) -> None:
    """Refuse to add this library's results to those of another."""
    if (root / PIN).is_file():
        _check_pin(" ".join((root / PIN).read_text("utf-8-sig").split()))
    elif is_study(root):
        _check_own_library(root)


def _check_pin(pinned: str) -> None:
    if pinned != running_version():
        raise AldetError(
            f"This study is pinned to aldet {pinned} (in {PIN}), but this is aldet "
            f"{running_version()}. Install the pinned one, or run `aldet upgrade` to move the "
            "study to this one."
        )


def _check_own_library(root: Path) -> None:
    if not holds_library(root):
        raise AldetError(f"This study has no {PIN} file. Run `aldet upgrade` to write one.")
    own = root / "aldet"
    if not own.samefile(LIBRARY) and code_digest(["."], own) != code_digest(["."]):
        raise AldetError(
            f"This study's stages run its own copy of the library, in aldet/, which differs from "
            f"this aldet {__version__}. Type `python -m aldet` in place of `aldet` to use the "
            "copy, or run `aldet upgrade` for the steps that move the study to this version."
        )
