"""`aldet compare`: from experiments, or a folder of their records, to the comparison."""

import fnmatch
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.commands.current import is_current
from aldet.commands.experiments import Experiment, cache_folder, final_files, read_experiments
from aldet.commands.work_clone import alone, work_clone
from aldet.records.errors import AldetError, suggest
from aldet.records.files import decode
from aldet.records.results import Difficulty, Examples, Run
from aldet.report.arms import METRICS, group
from aldet.report.comparison import write_comparison
from aldet.report.fairness import (
    CURRENT,
    check_sweep,
    is_ceiling,
    refuse_mixing,
    refuse_other_tests,
    variant_of,
)
from aldet.report.figures.pictures import Gallery
from aldet.report.figures.selected import mean_difficulty
from aldet.report.sections import Results
from aldet.report.wording import findings
from aldet.study.check import check_paths
from aldet.study.folder import Study


@dataclass(frozen=True)
class Question:
    """Which runs to compare, and how."""

    patterns: list[str]
    sweep: list[str]
    metric: str = "ap50"
    against: str | None = None

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise AldetError(f"There is no metric {self.metric!r}. {suggest(self.metric, METRICS)}")


def compare_experiments(root: Path, question: Question, current: bool, out: Path) -> None:
    experiments = _named(read_experiments(root), question.patterns)
    if current:
        experiments = _current(root, experiments, question.sweep)
    if not experiments:
        raise AldetError("There are no experiments to compare. Run `aldet grid random bald`.")
    experiments = _comparable(experiments, question.sweep, CURRENT)
    _write(_with_pictures(_results(experiments, question), root, experiments), experiments, out)


def compare_records(folder: Path, question: Question, out: Path) -> None:
    experiments = _named(_read_records(folder), question.patterns)
    experiments = _comparable(experiments, question.sweep, "Name the records to compare")
    _write(_results(experiments, question), experiments, out)


def _read_records(folder: Path) -> list[Experiment]:
    if not folder.is_dir():
        raise AldetError(
            f"{folder} is not a folder. Give --records the folder that holds the runs."
        )
    files = sorted(folder.glob("[!.]*.json"), key=lambda file: file.stem)
    if not files:
        raise AldetError(f"{folder} holds no record of a run (*.json).")
    experiments = []
    for file in files:
        try:
            experiments.append(Experiment(file.stem, "", decode(file.read_bytes(), Run, file)))
        except AldetError as error:
            raise AldetError(f"{error}\nEvery *.json file in {folder} must be a run.") from error
    return experiments


def _write(results: Results, experiments: list[Experiment], out: Path) -> None:
    if blocked := [path for path in (out, *out.parents) if path.is_file()]:
        raise AldetError(f"{blocked[0]} is a file. Give --out a folder.")
    verdicts = write_comparison(results, [each.name for each in experiments], out)
    for arm, verdict in zip(results.arms, verdicts, strict=True):
        print(f"{verdict.label}: {verdict.words}")
        for line in findings(arm, verdict, results.ceilings, results.metric):
            print(f"  {line}")
    page, numbers = out / "plots/comparison/index.html", out / "metrics/comparison.json"
    print(f"\nOpen {page}. The numbers are in {numbers}.")


def _named(experiments: list[Experiment], patterns: list[str]) -> list[Experiment]:
    """Two commits may each have an experiment of one name: the later gets a suffix."""
    unique: dict[str, Experiment] = {}
    for each in experiments:
        name = f"{each.name}@{each.commit[:7]}" if each.name in unique else each.name
        unique[name] = replace(each, name=name)
    for pattern in patterns:
        if unique and not fnmatch.filter(unique, pattern):
            raise AldetError(f"There is no experiment {pattern!r}. {suggest(pattern, unique)}")
    wanted = {name for pattern in patterns or ["*"] for name in fnmatch.filter(unique, pattern)}
    return [each for name, each in unique.items() if name in wanted]


def _current(root: Path, experiments: list[Experiment], sweep: list[str]) -> list[Experiment]:
    check_paths(study := Study.open(root))
    settings = study.settings.model_dump()
    with alone(root, "compare"), work_clone(root, "compare") as clone:
        now = clone.fingerprint(settings)
    kept = [each for each in experiments if is_current(each.run, settings, now, sweep)]
    if others := len(experiments) - len(kept):
        print(f"Left out {others} experiments with other settings, data or code")
    return kept


def _comparable(experiments: list[Experiment], sweep: list[str], remedy: str) -> list[Experiment]:
    check_sweep(sweep, experiments[-1].run.settings)
    refuse_mixing({each.name: each.run for each in experiments}, sweep, remedy)
    return _newest(experiments, sweep)


def _newest(experiments: list[Experiment], sweep: list[str]) -> list[Experiment]:
    """A repeated run is the same evidence again, and must not count as another seed."""
    newest: dict[tuple[object, ...], Experiment] = {}
    for each in experiments:
        run = each.run
        key = (is_ceiling(run) or run.strategy, run.seed, variant_of(run, sweep))
        if key in newest:
            print(f"Left out {newest[key].name}: {each.name} is a later run of the same")
        newest[key] = each
    return list(newest.values())


def _results(experiments: list[Experiment], question: Question) -> Results:
    runs = [(each.run, variant_of(each.run, question.sweep)) for each in experiments]
    arms = group([(run, v) for run, v in runs if not is_ceiling(run)], question.against)
    ceilings = group([(replace(r, strategy="all labels"), v) for r, v in runs if is_ceiling(r)])
    if not arms:  # a sweep of trainings on all labels
        return Results(ceilings, metric=question.metric)
    refuse_other_tests(arms)
    return Results(arms, ceilings, metric=question.metric)


def _with_pictures(results: Results, root: Path, experiments: list[Experiment]) -> Results:
    """And with the pool's difficulty. Both lie in DVC's cache, not in a run's record."""
    arms = [arm for arm in results.arms if not is_ceiling(arm.runs[0])]
    cache, by_run = cache_folder(root), {id(each.run): each for each in experiments}
    difficulties: list[Difficulty] = []
    galleries: dict[str, Gallery] = {}
    for label, run in [(arm.label, run) for arm in arms for run in arm.runs]:
        name = by_run[id(run)].name
        if (files := final_files(root, cache, by_run[id(run)])) is None:
            print(f"{name} has no pictures or difficulty in DVC's cache; `dvc exp pull` gets them")
            continue
        difficulties.append(decode(files.pop("difficulty.json"), Difficulty, name))
        examples = decode(files["examples.json"], Examples, name).examples
        galleries.setdefault(label, Gallery(examples, files))
    return replace(results, difficulty=mean_difficulty(difficulties), galleries=galleries)
