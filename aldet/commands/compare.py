"""`aldet compare`: from experiments to the comparison."""

import fnmatch
from dataclasses import replace
from pathlib import Path

from aldet.commands.current import is_current
from aldet.commands.experiments import Experiment, cache_folder, final_files, read_experiments
from aldet.commands.work_clone import alone, work_clone
from aldet.records.errors import AldetError, suggest
from aldet.records.files import decode
from aldet.records.results import Difficulty, Examples
from aldet.report.arms import group
from aldet.report.comparison import write_comparison
from aldet.report.fairness import (
    check_sweep,
    is_ceiling,
    refuse_mixing,
    variant_of,
)
from aldet.report.figures.pictures import Gallery
from aldet.report.figures.selected import mean_difficulty
from aldet.report.sections import Results
from aldet.study.check import check_paths
from aldet.study.folder import Study


def run_compare(root: Path, patterns: list[str], current: bool, sweep: list[str]) -> None:
    experiments = _named(read_experiments(root), patterns)
    if current:
        experiments = _current(root, experiments, sweep)
    if not experiments:
        raise AldetError("There are no experiments to compare. Run `aldet grid random bald`.")
    check_sweep(sweep, experiments[-1].run.settings)
    refuse_mixing({each.name: each.run for each in experiments}, sweep)
    experiments = _newest(experiments, sweep)
    results = _results(root, experiments, sweep)
    for verdict in write_comparison(results, [each.name for each in experiments], root):
        print(f"{verdict.label}: {verdict.words}")
    print("\nOpen plots/comparison/index.html. The numbers are in metrics/comparison.json.")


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


def _results(root: Path, experiments: list[Experiment], sweep: list[str]) -> Results:
    runs = [(each.run, variant_of(each.run, sweep)) for each in experiments]
    arms = group([(run, v) for run, v in runs if not is_ceiling(run)])
    ceilings = group([(replace(r, strategy="all labels"), v) for r, v in runs if is_ceiling(r)])
    if not arms:  # a sweep of trainings on all labels
        return Results(ceilings)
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
    return Results(
        arms, ceilings, mean_difficulty(difficulties) if difficulties else None, galleries
    )
