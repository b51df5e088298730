"""A grid's runs, each in a folder of its own, with the files that `dvc repro` would write."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from aldet.records.files import replacing
from aldet.records.results import Fingerprint
from aldet.runtime.digests import digest
from aldet.study.check import check
from aldet.study.code import code
from aldet.study.conclude import conclude
from aldet.study.fingerprint import fingerprint
from aldet.study.first_batch import first_batch
from aldet.study.folder import BUILD, Study
from aldet.study.generate import generate
from aldet.study.linked import linked
from aldet.study.pin import load_study_plugins, running_version
from aldet.study.prepare import prepare
from aldet.study.pretrained import pretrained
from aldet.study.report import write_tables
from aldet.study.run import cycle_steps
from aldet.study.settings import cycle_name, parse_settings

Step = Callable[..., object]


@dataclass(frozen=True)
class Runner:
    """`stamp` stands for the state of the data and weight files that the settings name."""

    study: Path  # a copy of the user's study, which lasts as long as this grid
    kept: Path  # for what outlasts it: unfinished runs, splits and first models
    on_step: Callable[[str], None]

    def fingerprint(self, settings: dict[str, Any], stamp: str) -> Fingerprint:
        return fingerprint(self._start(settings, stamp))

    def run(self, settings: dict[str, Any], stamp: str) -> Path:
        """The folder of the finished run. It goes on after the steps that were done earlier."""
        start = self._start(settings, stamp)
        rests_on = fingerprint(start)
        folder = self.kept / f"run-{digest(start.settings.model_dump_json(), repr(rests_on))}"
        study = replace(start, root=folder)
        with study.locked():
            shutil.copytree(start.root, folder, dirs_exist_ok=True)
            self._do(check, study)
            self._do(code, study)
            self._do(first_batch, study, once=True)
            self._first_cycle(study, rests_on)
            for cycle in range(1, len(study.settings.cycles) + 1):
                for step in cycle_steps(cycle):
                    self._do(step, study, cycle, once=True)
            self._do(conclude, study)
            self._do(tables, study)
        return folder

    def _start(self, values: dict[str, Any], stamp: str) -> Study:
        """A folder with the splits and the starting weights."""
        load_study_plugins(self.study)
        settings = parse_settings(values)
        data = digest(running_version(), stamp, _sections(values, "data", "generate", "split"))
        folder = self.study.with_name(f"start-{digest(data, _sections(values, 'model'))}")
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                with replacing(folder) as scratch:
                    self._lay_out(Study(scratch, settings), f"data-{data}")
        return Study(folder, settings)

    def _lay_out(self, study: Study, data_name: str) -> None:
        def split() -> None:
            for name in study.settings.data.linked:
                linked(study, name)
            self._do(generate, study)
            self._do(prepare, study)

        for name in ("stages", "weights"):
            _copy(self.study / name, study.root / name)
        self._do(check, study)
        self._share(data_name, study, [study.root / BUILD], split)
        self._do(pretrained, study)

    def _first_cycle(self, study: Study, rests_on: Fingerprint) -> None:
        """Runs that label and train alike share one model: a GPU would not repeat it exactly."""

        def learn() -> None:
            for step in learning:
                self._do(step, study, 0, once=True)

        annotate, *learning = cycle_steps(0)
        self._do(annotate, study, 0, once=True)
        inputs = [study.built("design.json"), *sorted(study.labelled_folder(0).iterdir())]
        key = digest(
            repr(replace(rests_on, strategies="")),
            _sections(study.settings.model_dump(), "seed", "model", "train", "evaluate", "stop"),
            *(file.read_bytes() for file in inputs),
        )
        outputs = [study.model_file(0).parent, study.predictions_file(0)]
        outputs += [study.metrics_file(0), study.stop_file(0)]
        self._share(f"first-{key}", study, outputs, learn)

    def _share(
        self, name: str, study: Study, outputs: list[Path], make: Callable[[], None]
    ) -> None:
        """The first run to come makes the outputs, and all others wait for them and copy them."""
        with FileLock(self.kept / f"{name}.lock"):
            if (self.kept / name).is_dir():
                _copy(self.kept / name, study.root)
                return
            make()
            with replacing(self.kept / name) as scratch:
                for output in outputs:
                    _copy(output, scratch / output.relative_to(study.root))

    def _do(self, step: Step, study: Study, *cycle: int, once: bool = False) -> None:
        name = " ".join([step.__name__, *map(cycle_name, cycle)])
        mark, began = study.root / "done" / name, time.perf_counter()
        if once and mark.is_file():
            return
        self.on_step(name)
        step(study, *cycle)
        if once:
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
        print(f"Step {name} took {time.perf_counter() - began:.2f} s")


def tables(study: Study) -> None:
    """The `report` stage without its figures, which no experiment keeps."""
    write_tables(study)
    (study.root / "plots" / "figures").mkdir(exist_ok=True)


def _sections(settings: dict[str, Any], *names: str) -> str:
    return repr([settings[name] for name in names])


def _copy(source: Path, copy: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, copy, dirs_exist_ok=True)
    else:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, copy)
