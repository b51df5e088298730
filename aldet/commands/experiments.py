"""Reading DVC experiments. They are git commits, and git reads them far faster than DVC."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from aldet.records.errors import AldetError
from aldet.records.files import decode
from aldet.records.results import Run

EXPERIMENTS = "refs/exps/??/*/*"  # the commit that it started from, split in two, and its name
DVC = [sys.executable, "-P", "-m", "dvc"]  # -P: import nothing from the current folder


@dataclass(frozen=True)
class Experiment:
    name: str
    commit: str
    run: Run


def git(root: Path, *arguments: str, stdin: str | None = None) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=root, input=stdin, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise AldetError(
            f"git failed: {done.stderr.strip()}\nExperiments need a git repository with a commit."
        )
    return done.stdout


def stage_environment() -> dict[str, str]:
    """Stages call `python`, which must be this one even if its environment is not active."""
    return os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    }


def experiment_commits(root: Path) -> list[tuple[str, str]]:
    """Names and commits, oldest first, whichever commit they started from."""
    layout = "--format=%(refname:lstrip=-1) %(objectname)"
    lines = git(root, "for-each-ref", "--sort=committerdate", layout, EXPERIMENTS).splitlines()
    return [(name, commit) for name, commit in map(str.split, lines)]


def read_experiments(root: Path) -> list[Experiment]:
    found = []
    for name, commit in experiment_commits(root):
        if git(root, "ls-tree", commit, "metrics/run.json"):
            stored = git(root, "show", f"{commit}:./metrics/run.json")
            found.append(Experiment(name, commit, decode(stored, Run, f"The experiment {name}")))
    return found


def amend_lock(root: Path, commit: str, lock: str) -> None:
    """Give an experiment another dvc.lock. Its name, date and other files stay."""
    path = git(root, "rev-parse", "--show-prefix").strip() + "dvc.lock"
    new = git(root, "hash-object", "-w", "--stdin", stdin=lock).strip()
    while path:  # git stores each folder above the file as a list of its entries
        path, _, name = path.rpartition("/")
        entries = git(root, "ls-tree", "-z", "--full-tree", f"{commit}:{path}")
        listing = re.sub(rf"\w+(?=\t{re.escape(name)}\0)", new, entries)
        new = git(root, "mktree", "-z", stdin=listing).strip()
    rest = git(root, "cat-file", "commit", commit).partition("\n")[2]
    amended = git(root, "hash-object", "-w", "-tcommit", "--stdin", stdin=f"tree {new}\n{rest}")
    refs = git(root, "for-each-ref", "--format=%(refname)", "--points-at", commit, EXPERIMENTS)
    for ref in refs.split():
        git(root, "update-ref", ref, amended.strip(), commit)


def cache_folder(root: Path) -> Path:
    done = subprocess.run([*DVC, "cache", "dir"], cwd=root, capture_output=True, text=True)
    if done.returncode:
        raise AldetError(f"DVC cannot open this study: {done.stderr.strip()}")
    return Path(done.stdout.strip())


def cached(cache: Path, md5: str) -> Path:
    return cache / "files" / "md5" / md5[:2] / md5[2:]


def final_files(root: Path, cache: Path, experiment: Experiment) -> dict[str, bytes] | None:
    """The experiment's aldet-build/final folder, or None if it is no longer in DVC's cache."""
    lock = git(root, "show", f"{experiment.commit}:./dvc.lock")
    # In Python alone, parsing a lock file of 150 stages takes seconds.
    (folder,) = yaml.load(lock, yaml.CBaseLoader)["stages"]["conclude"]["outs"]
    try:
        files = json.loads(cached(cache, folder["md5"]).read_bytes())
        return {file["relpath"]: cached(cache, file["md5"]).read_bytes() for file in files}
    except FileNotFoundError:
        return None
