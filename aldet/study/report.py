"""Writing the files that git tracks, and the run's figures."""

from aldet.records.files import RECORD_MARK, load, save, set_aside, updating
from aldet.records.results import Difficulty, Examples, Run
from aldet.report.arms import group
from aldet.report.drawing import draw_all
from aldet.report.figures.pictures import Gallery
from aldet.report.figures.selected import mean_difficulty
from aldet.report.sections import Results
from aldet.report.single import print_table, write_plots, write_summary
from aldet.study.collect import collect
from aldet.study.folder import Study


def write_tables(study: Study) -> Run:
    run = collect(study)
    set_aside(study.root / "metrics" / "run.json", RECORD_MARK)
    save(study.root / "metrics" / "run.json", run)
    write_summary(run, study.root / "metrics" / "summary.json")
    write_plots(run, study.root / "plots")
    return run


def report(study: Study) -> Run:
    run, final = write_tables(study), study.built("final")
    files = {path.name: path.read_bytes() for path in final.iterdir()}
    results = Results(
        group([(run, "")]),
        difficulty=mean_difficulty([load(final / "difficulty.json", Difficulty)]),
        galleries={run.strategy: Gallery(load(final / "examples.json", Examples).examples, files)},
    )
    with updating(study.root / "plots" / "figures") as figures:
        draw_all(results, figures, pdf=False)
    print_table(run)
    return run
