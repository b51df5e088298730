"""The models and predictions of experiments' middle cycles, in DVC's cache."""

import hashlib
import json
import re
from pathlib import Path

from aldet.commands.experiments import amend_lock, cache_folder, cached, git, read_experiments
from aldet.records.files import replacing

# Parsing a long lock file as YAML takes seconds. Up to version 0.2.0, outputs lay in data/.
BULKY = re.compile(
    r"- path: (?:aldet-build|data)/(?:models|predictions)/c(\d+)\S*\s+hash: md5\s+md5: (\S+)"
)
WEIGHTS = "model.safetensors"
EMPTY = hashlib.md5(b"").hexdigest()


class OldCheckpoints:
    """The first model stays for later strategies to share, and all of committed or current runs."""

    def __init__(self, root: Path) -> None:
        self.root, self.cache = root, cache_folder(root)
        own = [lock.read_text("utf-8") for lock in root.glob("dvc.lock")]
        history = ["log", "HEAD", "--branches", "--tags", "--diff-filter=AM", "--format=%H"]
        commits = git(root, *history, "--", "dvc.lock").split()
        own += [git(root, "show", f"{commit}:./dvc.lock") for commit in commits]
        kept, old = {md5 for lock in own for _, md5 in BULKY.findall(lock)}, set[str]()
        self.locks: dict[str, str] = {}  # by the experiment's commit
        for each in read_experiments(root):
            self.locks[each.commit] = git(root, "show", f"{each.commit}:./dvc.lock")
            for cycle, md5 in BULKY.findall(self.locks[each.commit]):
                (kept if int(cycle) in (0, each.run.cycles[-1].cycle) else old).add(md5)
        needed = {self._bulk(md5) for md5 in kept | {EMPTY}}
        self.by_output = {
            md5: file
            for md5 in old
            if (file := self._bulk(md5)) and file not in needed and file.is_file()
        }
        self.files = list(set(self.by_output.values()))

    def release(self) -> None:
        """Take the files out of their experiments: `dvc exp apply` fails on a missing one.

        Each output gets a stand-in, and its stage another command, so that DVC runs it again.
        """
        for commit, lock in self.locks.items():
            amended = lock
            for cycle, md5 in set(BULKY.findall(lock)):
                if md5 in self.by_output:
                    stage = "train" if md5.endswith(".dir") else "evaluate"
                    command = f"stages.{stage} c{cycle}"
                    amended = amended.replace(f"{command}\n", f"{command} (pruned)\n")
                    amended = amended.replace(md5, self._stand_in(md5))
            if amended != lock:
                amend_lock(self.root, commit, amended)

    def _bulk(self, md5: str) -> Path | None:
        """Of a model's folder only the weights: its training's record is small, and a metric."""
        if not md5.endswith(".dir"):
            return cached(self.cache, md5)
        weights = [each["md5"] for each in self._listing(md5) if each["relpath"] == WEIGHTS]
        return cached(self.cache, weights[0]) if weights else None

    def _listing(self, md5: str) -> list[dict[str, str]]:
        listing = cached(self.cache, md5)
        return json.loads(listing.read_bytes()) if listing.is_file() else []

    def _stand_in(self, md5: str) -> str:
        """Cache an empty file, or the same folder without its weights, and give its name."""
        content, name = b"", EMPTY
        if md5.endswith(".dir"):
            rest = [each for each in self._listing(md5) if each["relpath"] != WEIGHTS]
            content = json.dumps(rest, sort_keys=True).encode()
            name = f"{hashlib.md5(content).hexdigest()}.dir"
        with replacing(cached(self.cache, name)) as scratch:
            scratch.write_bytes(content)
        return name
