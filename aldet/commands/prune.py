"""`aldet prune`: freeing disk space without losing a selection, a metric or a final model."""

import json
import re
from pathlib import Path

from aldet.commands.experiments import cache_folder, cached, git, read_experiments
from aldet.commands.workshop import alone
from aldet.records.files import remove
from aldet.study.folder import OWN, Study, features_folder

# Parsing a long lock file as YAML takes seconds.
BULKY = re.compile(r"- path: data/(?:models|predictions)/c(\d+)\S*\s+hash: md5\s+md5: (\S+)")


def prune(root: Path, delete: bool) -> None:
    with Study.open(root).locked(), alone(root, "grid"):
        # The features' folder may be one of the user's: take only what the store put there.
        stores = features_folder(root).glob("[0-9a-f]" * 16)
        found = {
            "models and predictions of experiments' middle cycles": old_checkpoints(root),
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
    kept, old = {md5 for lock in own for _, md5 in BULKY.findall(lock)}, set[str]()
    for each in read_experiments(root):
        for cycle, md5 in BULKY.findall(git(root, "show", f"{each.commit}:dvc.lock")):
            (kept if int(cycle) in (0, each.run.cycles[-1].cycle) else old).add(md5)

    return [path for path in _files(cache, old) - _files(cache, kept) if path.is_file()]


def _files(cache: Path, outputs: set[str]) -> set[Path]:
    """Of a model's folder only the weights: its training's record is small, and a metric."""
    found = {md5 for md5 in outputs if not md5.endswith(".dir")}
    for listing in (cached(cache, md5) for md5 in outputs - found):
        inside = json.loads(listing.read_bytes()) if listing.is_file() else []
        found |= {each["md5"] for each in inside if each["relpath"] == "model.safetensors"}
    return {cached(cache, md5) for md5 in found}


def _partial(folder: Path) -> list[Path]:
    """Those with a lock belong to `aldet select`."""
    found = [*folder.glob(".partial-*"), *folder.glob("[!.]*/.partial-*")]
    return [path for path in found if not (path / "lock").exists()]


def _size(path: Path) -> int:
    return sum(f.stat().st_size for f in [path, *path.rglob("*")] if f.is_file())
