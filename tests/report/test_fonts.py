"""Names in scripts that the usual font lacks."""

import io
from pathlib import Path

import matplotlib as mpl
import pytest
from matplotlib.figure import Figure

from aldet.datasets.raw import RawBox
from aldet.report import fonts
from aldet.report.sheet import Tile, contact_sheet
from tests.making import picture

pytestmark = pytest.mark.filterwarnings("error")  # a missing letter is a warning

RARE = "\u210a"  # of the fonts that come with Matplotlib, STIX has it and DejaVu Sans has not


@pytest.fixture(autouse=True)
def system_without_chinese(monkeypatch):
    folder = Path(mpl.get_data_path(), "fonts/ttf")
    files = [folder / "DejaVuSans.ttf", folder / "STIXGeneral.ttf", *folder.glob("LastResort*")]
    monkeypatch.setattr(fonts, "_font_files", lambda: list(map(str, files)))
    fonts.font_for.cache_clear()
    yield
    fonts.font_for.cache_clear()


def test_a_figure_uses_a_font_that_has_the_letters_or_else_numbers():
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.bar(["汽车", "автобус", RARE, "行人"], [1, 2, 3, 4], label="AP of 汽车")
    legend = axes.legend()
    assert fonts.make_legible(figure) == {"汽车": "[1]", "行人": "[2]"}
    for kind in ("png", "pdf"):
        figure.savefig(io.BytesIO(), format=kind)
    assert [each.get_text() for each in axes.get_xticklabels()] == ["[1]", "автобус", RARE, "[2]"]
    assert legend.get_texts()[0].get_text() == "AP of [1]"


def test_a_sheet_numbers_only_the_classes_that_no_font_can_draw(tmp_path):
    path = picture(tmp_path / "a.png")

    def sheet(name):
        tile = Tile(path, 64, "图.png", [RawBox(name, (8, 8, 30, 30))])
        return contact_sheet([tile], "", ["car", name]).tobytes()

    assert sheet("汽车") == sheet("class 2")
    assert len({sheet("кот"), sheet("бык"), sheet("class 2")}) == 3
