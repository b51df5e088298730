"""Writing the files that git tracks, and the run's figures."""

from aldet.records.files import load, save
from aldet.records.results import Examples, Run
from aldet.report.single import print_table, write_figures, write_plots, write_summary
from aldet.study.collect import collect
from aldet.study.folder import Study


def report(study: Study) -> Run:
    run, final = collect(study), study.built("final")
    save(study.root / "metrics" / "run.json", run)
    write_summary(run, study.root / "metrics" / "summary.json")
    write_plots(run, study.root / "plots")
    examples = load(final / "examples.json", Examples).examples
    files = {path.name: path.read_bytes() for path in final.iterdir()}
    write_figures(run, examples, files, study.root / "plots" / "figures")
    print_table(run)
    return run
