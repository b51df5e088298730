"""`aldet prune`: freeing disk space without losing a selection, a metric or a final model."""

import json
import re
from pathlib import Path

from aldet.commands.experiments import cache_folder, cached, git, read_experiments
from aldet.commands.workshop import alone
from aldet.records.files import remove
from aldet.study.folder import OWN, Study, features_folder

# Parsing a long lock file as YAML takes seconds.
MODEL = re.compile(r"- path: data/models/c(\d+)\s+hash: md5\s+md5: (\w+\.dir)")


def prune(root: Path, delete: bool) -> None:
    with Study.open(root).locked(), alone(root, "grid"):
        # The features' folder may be one of the user's: take only what the store put there.
        stores = features_folder(root).glob("[0-9a-f]" * 16)
        found = {
            "checkpoints between experiments' first and last cycles": old_checkpoints(root),
            "features of frozen backbones": [f for each in stores for f in each.iterdir()],
            "unfinished work": [
                *(root / OWN).glob("unfinished/*"),
                *(root / OWN).glob("grid/*"),
                *(f for n in ("data", "metrics", "plots") for f in _partial(root / n)),
            ],
        }
        for what, paths in found.items():
            print(f"{sum(map(_size, paths)) / 1e6:12,.1f} MB  {what}")
            for path in paths if delete else []:
                remove(path)
    print("Deleted." if delete else "Nothing was deleted. `aldet prune --delete` deletes these.")


def old_checkpoints(root: Path) -> list[Path]:
    """The first model stays for later strategies to share, and all of committed or current runs."""
    cache, locks = cache_folder(root), [root / "dvc.lock"]
    own = [lock.read_text("utf-8") for lock in locks if lock.is_file()]
    history = ["log", "HEAD", "--branches", "--tags", "--diff-filter=AM", "--format=%H"]
    commits = git(root, *history, "--", "dvc.lock").split()
    own += [git(root, "show", f"{commit}:dvc.lock") for commit in commits]
    kept, old = {md5 for lock in own for _, md5 in MODEL.findall(lock)}, set[str]()
    for each in read_experiments(root):
        for cycle, md5 in MODEL.findall(git(root, "show", f"{each.commit}:dvc.lock")):
            (kept if int(cycle) in (0, each.run.cycles[-1].cycle) else old).add(md5)

    def weights(folders: set[str]) -> set[Path]:
        listings = (cached(cache, md5) for md5 in folders)
        files = (f for each in listings if each.is_file() for f in json.loads(each.read_bytes()))
        return {cached(cache, f["md5"]) for f in files if f["relpath"] == "model.safetensors"}

    return [path for path in weights(old) - weights(kept) if path.is_file()]


def _partial(folder: Path) -> list[Path]:
    """Those with a lock belong to `aldet select`."""
    found = [*folder.glob(".partial-*"), *folder.glob("[!.]*/.partial-*")]
    return [path for path in found if not (path / "lock").exists()]


def _size(path: Path) -> int:
    return sum(f.stat().st_size for f in [path, *path.rglob("*")] if f.is_file())
