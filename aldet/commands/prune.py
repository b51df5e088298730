"""`aldet prune`: freeing disk space without losing a selection, a metric or a final model."""

import re
from pathlib import Path

from aldet.commands.checkpoints import OldCheckpoints
from aldet.commands.workshop import alone
from aldet.records.files import remove
from aldet.study.folder import BUILD, OWN, Study, features_folder

# These folders may hold the user's files too, so only names that aldet gives are taken.
FEATURES = re.compile(r"(\.partial-\d+-)?[0-9a-f]{16}(_.+)?-\d+x\d+")
PARTIAL = re.compile(r"\.partial-\d+-.+")


def prune(root: Path, delete: bool) -> None:
    with Study.open(root).locked(), alone(root, "grid"):
        checkpoints = OldCheckpoints(root)
        found = {
            "models and predictions of experiments' middle cycles": checkpoints.files,
            "features of frozen backbones": _features(features_folder(root)),
            "unfinished work": [
                *(root / OWN).glob("unfinished/*"),
                *(root / OWN).glob("grid/*"),
                *(path for name in (BUILD, "metrics", "plots") for path in _partial(root / name)),
            ],
        }
        if delete:
            checkpoints.release()
        for what, paths in found.items():
            print(f"{sum(map(_size, paths)) / 1e6:12,.1f} MB  {what}")
            for path in paths if delete else []:
                remove(path)
    print("Deleted." if delete else "Nothing was deleted. `aldet prune --delete` deletes these.")


def _features(folder: Path) -> list[Path]:
    stored = folder.glob("[0-9a-f]" * 16 + "/*")
    return [path for path in stored if FEATURES.fullmatch(path.name) and path.is_file()]


def _partial(folder: Path) -> list[Path]:
    """Those with a lock belong to `aldet select`."""
    found = [*folder.glob(".partial-*"), *folder.glob("[!.]*/.partial-*")]
    return [path for path in found if PARTIAL.fullmatch(path.name) and not (path / "lock").exists()]


def _size(path: Path) -> int:
    return sum(f.stat().st_size for f in [path, *path.rglob("*")] if f.is_file())
