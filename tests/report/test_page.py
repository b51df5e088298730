"""The comparison's files, made from names that try to be markup."""

import csv
import html
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image

from aldet.records.results import Example
from aldet.report import text
from aldet.report.arms import group
from aldet.report.comparison import write_comparison
from aldet.report.figures.pictures import Gallery
from aldet.report.sections import Results
from aldet.report.single import write_plots, write_summary
from benchmarks.made_up import made_up_run

SCRIPT, FORMULA, MATHS = '</script><script>alert("x")</script>', "=SUM(A1)", r"$\nosuch{$ 5% 'q'"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def hostile_run(strategy, seed):
    ap50 = [0.1, 0.3 + 0.01 * seed, 0.4 + 0.01 * len(strategy)]
    return replace(made_up_run(strategy, seed, ap50, classes=(SCRIPT, FORMULA, MATHS)), data=SCRIPT)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, files = tmp_path_factory.mktemp("comparison"), {}
    for mode in ("RGB", "L"):
        Image.new(mode, (48, 27)).save(stream := io.BytesIO(), "PNG")
        files[mode] = stream.getvalue()
    example = Example(FORMULA, 0.5, True, "RGB", "L", 0.1, [(1, 1, 9, 9)], [SCRIPT], [0.5])
    runs = [hostile_run(name, seed) for name in ("random", SCRIPT, FORMULA) for seed in range(3)]
    results = Results(
        group([(run, "") for run in runs]),
        group([(made_up_run("all labels", 0, [0.8]), "")]),
        pd.Series({f"i{n}": n / 100 for n in range(100)}),
        {SCRIPT: Gallery([example], files)},
    )
    write_comparison(results, [SCRIPT], root)
    return root / "plots/comparison"


def test_every_figure_is_a_png_a_pdf_and_a_csv(folder):
    stems = {
        kind: {file.stem for file in folder.glob(f"*.{kind}")} for kind in ("png", "pdf", "csv")
    }
    assert stems["png"] == stems["pdf"] == stems["csv"] - {"results"}
    figures = {"curve-boxes", "errors", "selected-class", "difficulty", "cost", "slices-timeofday"}
    assert figures < stems["png"]


def test_the_numbers_behind_the_figures(folder):
    cost = pd.read_csv(folder / "cost.csv", index_col="strategy")
    assert cost.loc["'" + FORMULA].tolist() == pytest.approx([2, 2, 2, 0, 0, 0], abs=1e-4)
    # Each run's first batch is the ten hardest images, and the first of 8 bins holds 13.
    first = pd.read_csv(folder / "difficulty.csv").query("strategy == 'random' and cycle == 0")
    assert first["selected"].tolist() == [10] + [0] * 7
    stored = json.loads((folder.parents[1] / "metrics/comparison.json").read_text())
    assert (
        stored["format"],
        stored["comparisons"],
        stored["strategies"][0]["ranges"]["images"],
    ) == (3, 4, [10, 30])


def test_the_page_says_what_was_run_and_how_the_baseline_ends(folder):
    page = html.unescape((folder / "index.html").read_text("utf-8"))
    assert "faster_rcnn, backbone tiny, weights none" in page
    assert "train.lr</th><td>0.007" in page and "data.path" not in page
    assert "With all labels: 80.0." in page
    assert "still rising at its end: +15.0 (+12.5 to +17.5) points" in page
    assert "The intervals cover the seeds only" in page


def test_names_stay_text_in_the_page(folder):
    page = (folder / "index.html").read_text("utf-8")
    assert "<script" not in page
    assert f"<h3>{SCRIPT}</h3>" in html.unescape(page)
    assert "“night” is the hardest" in page


def test_names_stay_text_in_spreadsheets_and_dvcs_plots(folder, tmp_path):
    write_plots(hostile_run("bald", 0), tmp_path)
    cells = {
        cell
        for file in [*folder.glob("*.csv"), *tmp_path.glob("*.csv")]
        for row in csv.reader(file.read_text("utf-8").splitlines())
        for cell in row
    }
    assert {"'" + FORMULA, SCRIPT, MATHS} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    assert not any("<" in file.read_text("utf-8") for file in tmp_path.glob("*.csv"))


def test_names_stay_text_in_latex_and_markdown(folder):
    assert text.latex(MATHS) == r"\$\textbackslash{}nosuch\{\$ 5\% 'q'"
    assert r"\textless{}script\textgreater{}" in (folder / "results.tex").read_text("utf-8")
    assert r"\<script\>" in (folder / "results.md").read_text("utf-8")


PROBE = """<iframe src="index.html" style="width: WIDTHpx; border: 0"></iframe><script>
onload = () => {
  const page = frames[0].document, root = page.documentElement;
  document.body.textContent = JSON.stringify({
    first: page.querySelector("h2").textContent,
    shown: [...page.images].filter(image => image.naturalWidth > 0).length,
    overflow: root.scrollWidth - root.clientWidth,
  });
};
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_opens_alone_in_a_browser(folder, tmp_path, width):
    shutil.copy(folder / "index.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE.replace("WIDTH", str(width)))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync allow-file-access-from-files dump-dom "
    flags += "no-sandbox" if os.geteuid() == 0 else ""
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/p"]
    dom = subprocess.check_output([*command, (tmp_path / "probe.html").as_uri()], timeout=120)
    assert json.loads(re.search(rb"<body>(.*)</body>", dom, re.DOTALL)[1]) == {
        "first": "Verdict",
        "shown": len(list(folder.glob("*.png"))),
        "overflow": 0,
    }


def test_a_second_report_knows_its_own_files(tmp_path):
    (tmp_path / "summary.json").write_text('{"cycle": "mine"}')
    (tmp_path / "curve.csv").write_text("mine")
    for seed in range(2):
        run = made_up_run("random", seed, [0.1, 0.2])
        write_summary(run, tmp_path / "summary.json")
        write_plots(run, tmp_path)
    kept = {file.name: file.read_text() for file in tmp_path.glob("*.bak*")}
    assert kept == {"summary.json.bak": '{"cycle": "mine"}', "curve.csv.bak": "mine"}
