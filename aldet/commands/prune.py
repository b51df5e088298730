"""`aldet prune`: freeing disk space without losing a selection, a metric or a final model."""

import re
from pathlib import Path

from aldet.commands.checkpoints import OldCheckpoints
from aldet.commands.work_clone import KEPT, alone
from aldet.records.files import remove
from aldet.runtime.store import Store
from aldet.study.folder import BUILD, OWN, Study

# These folders may hold the user's files too, so only names that aldet gives are taken.
PARTIAL = re.compile(r"\.partial-\d+-.+")


def prune(root: Path, delete: bool) -> None:
    with Study.open(root).locked(), alone(root, "grid"):
        checkpoints = OldCheckpoints(root)
        found = {
            "models and predictions of experiments' middle cycles": checkpoints.files,
            "stored features, which all your studies share": [
                path for _, _, path in Store().entries()
            ],
            "features that version 0.2.0 stored": [*(root / OWN).glob("features")],
            "the splits, first models and unfinished runs of grids": [*(root / KEPT).glob("*")],
            "other unfinished work": [
                *(root / OWN).glob("unfinished/*"),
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


def _partial(folder: Path) -> list[Path]:
    """Those with a lock belong to `aldet select`."""
    found = [*folder.glob(".partial-*"), *folder.glob("[!.]*/.partial-*")]
    return [path for path in found if PARTIAL.fullmatch(path.name) and not (path / "lock").exists()]


def _size(path: Path) -> int:
    return sum(f.stat().st_size for f in [path, *path.rglob("*")] if f.is_file())
