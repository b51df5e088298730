"""The work clone: the private clone in which a grid's runs become DVC experiments.

DVC rewrites params.yaml and detaches HEAD while it saves one, and a kill leaves them so. In a
clone that shares the cache, nothing can happen to the user's own files. The workers run on copies
of the study and of the library, so the user can go on editing both.
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
from ruamel.yaml import YAML

from aldet.commands.experiments import DVC, EXPERIMENTS, cache_folder, git, stage_environment
from aldet.commands.worker import Worker
from aldet.datasets.locate import walk
from aldet.records.errors import AldetError
from aldet.records.files import load, remove
from aldet.records.results import Fingerprint, Run
from aldet.runtime.digests import LIBRARY, digest
from aldet.runtime.locks import exclusive
from aldet.study.check import NAMED_WEIGHTS
from aldet.study.folder import BUILD, GENERATED, OWN
from aldet.study.pin import PIN, PLUGIN_FILE

KEPT = Path(OWN, "grid")  # outside the clone, which does not outlast an interruption


class WorkClone:
    """`root` is the user's study. It may be a subfolder of its git repository."""

    def __init__(self, root: Path, place: Path) -> None:
        self.root, self.place, self.repository = root, place, place / "repository"
        self.clone = _clone(root, self.repository)
        without = shutil.ignore_patterns(".git", ".dvc")
        shutil.copytree(self.clone, place / "study", ignore=without, symlinks=True)
        half_written = shutil.ignore_patterns("*.pyc.*", ".partial-*")
        shutil.copytree(LIBRARY, place / "library" / LIBRARY.name, ignore=half_written)
        (root / KEPT).mkdir(parents=True, exist_ok=True)
        self._workers: dict[int, Worker] = {}
        self._stamps: dict[tuple[Path, ...], str] = {}

    def worker(self, slot: int, changes: dict[str, str]) -> Worker:
        """With these changes to its environment. It starts when it is first called."""
        path = filter(None, [str(self.place / "library"), os.environ.get("PYTHONPATH")])
        environment = stage_environment() | changes | {"PYTHONPATH": os.pathsep.join(path)}
        if slot in self._workers and self._workers[slot].environment != environment:
            self._workers.pop(slot).stop()
        new = Worker(self.place / "study", self.root / KEPT, environment)
        return self._workers.setdefault(slot, new)

    def fingerprint(self, settings: dict[str, Any]) -> Fingerprint:
        """What a run with these settings would rest on. It also checks them and the data."""
        arguments = self._located(settings), self._stamp(settings)
        found: Fingerprint = self.worker(0, {}).call(self.log("prepare"), "fingerprint", *arguments)
        return found

    def run(
        self, worker: Worker, name: str, settings: dict[str, Any], on_step: Callable[[str], None]
    ) -> Path:
        """The folder of the finished run, for `save`."""
        arguments = self._located(settings), self._stamp(settings)
        folder: Path = worker.call(self.log(name), "run", *arguments, on_step=on_step)
        return folder

    def save(self, name: str, settings: dict[str, Any], folder: Path) -> Run:
        """Make a finished run an experiment of the user's repository, and remove its folder."""
        began = time.perf_counter()
        self._configure(settings)
        for output in (BUILD, "metrics/cycles", "plots/figures"):
            remove(self.clone / output)
        for output in (BUILD, "metrics", "plots"):
            shutil.copytree(folder / output, self.clone / output, dirs_exist_ok=True)
        (self.clone / "dvc.lock").write_text("schema: '2.0'\n")  # no stage of another run stays
        git(self.clone, "add", "--all")  # DVC leaves untracked files out
        self._stamp(settings)
        self._dvc(self.log(name), "exp", "save", "--name", name)
        pattern = f"{EXPERIMENTS.removesuffix('*')}{name}"
        ref = git(self.clone, "for-each-ref", "--format=%(refname)", pattern).strip()
        fetch = ["fetch", "--quiet", "--no-write-fetch-head"]
        git(self.root, *fetch, str(self.repository), f"{ref}:{ref}")
        run = load(folder / "metrics" / "run.json", Run)
        remove(folder)
        with self.log(name).open("a") as log:
            print(f"Step save took {time.perf_counter() - began:.2f} s", file=log)
        return run

    def log(self, name: str) -> Path:
        return self.place.with_name(f"{name}.log")

    def stop(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        _end_processes(self.place)

    def _located(self, settings: dict[str, Any]) -> dict[str, Any]:
        """With paths that hold in any folder."""
        data, model = dict(settings["data"]), dict(settings["model"])
        if Path(data["path"]) != GENERATED:
            data["path"] = str((self.root / data["path"]).resolve())
        if model["weights"] not in NAMED_WEIGHTS:
            model["weights"] = str((self.root / "weights" / model["weights"]).resolve())
        return settings | {"data": data, "model": model}

    def _stamp(self, settings: dict[str, Any]) -> str:
        """Of the data and weight files. DVC would record changed ones as the inputs of old runs."""
        located = self._located(settings)
        named = map(Path, [located["data"]["path"], located["model"]["weights"]])
        paths = tuple(path for path in named if path.is_absolute())
        files = [file for path in paths for file in [path, *walk(path)] if file.is_file()]
        states = sorted(zip(files, map(Path.stat, files), strict=True))
        stamp = digest(*(f"{file!a} {s.st_ino} {s.st_size} {s.st_mtime_ns}" for file, s in states))
        if self._stamps.setdefault(paths, stamp) != stamp:
            raise AldetError(f"Files in {' or '.join(map(str, paths))} changed during the grid.")
        return stamp

    def _configure(self, settings: dict[str, Any]) -> None:
        """Change only what differs, so that the user's comments stay in the experiment."""
        yaml = YAML()
        params = yaml.load(self.place / "study" / "params.yaml")
        _update(params, self._located(settings))
        yaml.dump(params, self.clone / "params.yaml")
        (self.clone / ".dvc" / "config.local").write_text(f'[cache]\ndir = "{self._cache}"\n')

    @cached_property
    def _cache(self) -> Path:
        return cache_folder(self.root)

    def _dvc(self, log: Path, *arguments: str) -> None:
        with log.open("a") as output:
            done = subprocess.run([*DVC, *arguments], cwd=self.clone, stdout=output, stderr=output)
        if done.returncode:
            raise AldetError(f"DVC could not save it. {os.path.relpath(log)} says why.")


def alone(root: Path, command: str) -> AbstractContextManager[None]:
    lock = root / ".dvc" / "tmp" / command / "lock"
    return exclusive(lock, f"`aldet {command}` is already running in this study.")


@contextmanager
def work_clone(root: Path, command: str) -> Iterator[WorkClone]:
    """A fresh clone with the user's uncommitted changes and new code. It needs `alone`."""
    place = root / ".dvc" / "tmp" / command / "work"
    _end_processes(place)  # any that outlived a killed grid
    remove(place)
    clone = WorkClone(root, place)
    try:
        yield clone
    finally:
        clone.stop()
        shutil.rmtree(place, ignore_errors=True)


def _clone(root: Path, repository: Path) -> Path:
    """The study's folder within the new repository."""
    head = git(root, "rev-parse", "HEAD").strip()
    if not git(root, "ls-tree", head, "dvc.yaml"):
        raise AldetError("Experiments start from a commit of the study. Commit this folder first.")
    top, within = git(root, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
    git(root, "clone", "--quiet", "--shared", "--no-checkout", top, str(repository))
    git(repository, "checkout", "--quiet", "-B", "grid", head)
    # Other untracked files may be a whole data set, and no stage depends on them.
    listed = git(root, "ls-files", "-z", "--with-tree", head)
    code = ["aldet", "stages", PIN, PLUGIN_FILE]
    listed += git(root, "ls-files", "-z", "--others", "--exclude-standard", *code)
    for name in filter(None, listed.split("\0")):
        _mirror(root / name, repository / within / name)
    return repository / within


def _end_processes(place: Path) -> None:
    ours = [
        process
        for process in psutil.process_iter(["cwd", "cmdline"])
        if Path(process.info["cwd"] or "").is_relative_to(place)
        and re.search(r"-m (dvc|aldet\.)", " ".join(process.info["cmdline"] or []))
    ]
    for process in ours:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(ours, timeout=5)


def _mirror(source: Path, copy: Path) -> None:
    if source.is_file():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    elif not source.exists():
        copy.unlink(missing_ok=True)


def _update(params: dict[str, Any], settings: dict[str, Any]) -> None:
    for key in params.keys() - settings.keys():
        del params[key]
    for key, value in settings.items():
        if isinstance(value, dict) and isinstance(params.get(key), dict):
            _update(params[key], value)
        elif key not in params or params[key] != value:
            params[key] = value
