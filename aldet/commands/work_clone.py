"""The work clone: the private clone in which a grid runs.

DVC rewrites params.yaml and detaches HEAD while an experiment runs, and a kill leaves them so.
In a clone that shares the cache, nothing can happen to the user's own files, and the user can
go on editing them.
"""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from ruamel.yaml import YAML

from aldet.commands.experiments import DVC, EXPERIMENTS, cache_folder, git, stage_environment
from aldet.records.errors import AldetError
from aldet.records.files import remove
from aldet.records.results import Fingerprint
from aldet.runtime.locks import exclusive
from aldet.study.check import NAMED_WEIGHTS
from aldet.study.fingerprint import fingerprint
from aldet.study.folder import GENERATED, OWN, Study
from aldet.study.pin import PIN, PLUGIN_FILE

STAGE_LINE = re.compile(r"(?:Running stage|Stage) '([^']+)'")


@dataclass(frozen=True)
class WorkClone:
    root: Path  # the user's study
    repository: Path  # the clone of its git repository
    clone: Path  # the study within that: the same folder, unless the study is a subfolder
    environment: dict[str, str]

    def configure(self, settings: dict[str, Any]) -> None:
        """Change only what differs, so that the user's comments stay in the experiment."""
        settings = settings | {"data": dict(settings["data"]), "model": dict(settings["model"])}
        data, model = settings["data"], settings["model"]
        if Path(data["path"]) != GENERATED:
            data["path"] = str((self.root / data["path"]).resolve())
        if model["weights"] not in NAMED_WEIGHTS:
            model["weights"] = str((self.root / "weights" / model["weights"]).resolve())
        yaml, file = YAML(), self.clone / "params.yaml"
        params = yaml.load(file)
        _update(params, settings)
        yaml.dump(params, file)

    def fingerprint(self, settings: dict[str, Any]) -> Fingerprint:
        """What a run with these settings would rest on. It also checks them and the data."""
        self.configure(settings)
        self._dvc("prepare", ["repro", "prepare", "pretrained"], lambda stage: None)
        return fingerprint(Study.open(self.clone))

    def train_first(
        self, name: str, settings: dict[str, Any], on_stage: Callable[[str], None]
    ) -> None:
        self.configure(settings)
        self._dvc(name, ["repro", "evaluate_first"], on_stage)

    def stop(self) -> None:
        _end_processes(self.clone)

    def run(self, name: str, settings: dict[str, Any], on_stage: Callable[[str], None]) -> None:
        self.configure(settings)
        self._dvc(name, ["exp", "run", "--name", name], on_stage)
        pattern = f"{EXPERIMENTS.removesuffix('*')}{name}"
        ref = git(self.clone, "for-each-ref", "--format=%(refname)", pattern).strip()
        fetch = ["fetch", "--quiet", "--no-write-fetch-head"]
        git(self.root, *fetch, str(self.repository), f"{ref}:{ref}")
        remove(self._unfinished(name))

    def _unfinished(self, name: str) -> Path:
        """Outside the clone, which does not outlast an interruption."""
        return self.root / OWN / "grid" / name

    def _dvc(self, name: str, arguments: list[str], on_stage: Callable[[str], None]) -> None:
        log = self.repository.parent / f"{name}.log"
        own = {"ALDET_UNFINISHED": str(self._unfinished(name))}
        with (
            log.open("w", buffering=1, encoding="utf-8") as file,
            subprocess.Popen(
                [*DVC, *arguments],
                cwd=self.clone,
                env=stage_environment() | self.environment | own | {"PYTHONUNBUFFERED": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            assert process.stdout
            for line in process.stdout:
                file.write(line)
                if stage := STAGE_LINE.match(line):
                    on_stage(stage[1])
        if process.returncode:
            output = log.read_text("utf-8")
            ours = re.search(r"^Error: (.*?)\n\n", output, re.MULTILINE | re.DOTALL)
            cause = ours[1] if ours else "\n".join(output.strip().splitlines()[-3:])
            raise AldetError(f"{cause}\nThe whole log is {log.relative_to(self.root)}.")


def alone(root: Path, command: str) -> AbstractContextManager[None]:
    lock = root / ".dvc" / "tmp" / command / "lock"
    return exclusive(lock, f"`aldet {command}` is already running in this study.")


@contextmanager
def work_clone(
    root: Path, command: str, slot: int = 0, environment: dict[str, str] | None = None
) -> Iterator[WorkClone]:
    """A fresh clone with the user's uncommitted changes and new code. It needs `alone`."""
    head = git(root, "rev-parse", "HEAD").strip()
    if not git(root, "ls-tree", head, "dvc.yaml"):
        raise AldetError("Experiments start from a commit of the study. Commit this folder first.")
    top, within = git(root, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
    repository = root / ".dvc" / "tmp" / command / f"study-{slot}"
    clone = repository / within
    _clear(repository)
    git(root, "clone", "--quiet", "--shared", "--no-checkout", top, str(repository))
    git(repository, "checkout", "--quiet", "-B", "grid", head)
    # Other untracked files may be a whole data set, and no stage depends on them.
    listed = git(root, "ls-files", "-z", "--with-tree", head)
    code = ["aldet", "stages", PIN, PLUGIN_FILE]
    listed += git(root, "ls-files", "-z", "--others", "--exclude-standard", *code)
    for name in filter(None, listed.split("\0")):
        _mirror(root / name, clone / name)
    git(clone, "add", "--all")
    (clone / ".dvc" / "config.local").write_text(f'[cache]\ndir = "{cache_folder(root)}"\n')
    try:
        yield WorkClone(root, repository, clone, environment or {})
    finally:
        _clear(repository)


def _clear(clone: Path) -> None:
    """Remove the clone, after ending any stage that outlived a killed grid."""
    _end_processes(clone)
    shutil.rmtree(clone, ignore_errors=True)


def _end_processes(clone: Path) -> None:
    in_clone = [
        process
        for process in psutil.process_iter(["cwd", "cmdline"])
        if Path(process.info["cwd"] or "").is_relative_to(clone)
        and re.search(r"-m (dvc|stages\.)", " ".join(process.info["cmdline"] or []))
    ]
    for process in in_clone:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(in_clone, timeout=5)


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
