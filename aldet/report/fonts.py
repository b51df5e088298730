"""Drawing names in any script: in a font that has their letters, or else as numbers."""

import re
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


@cache
def font_for(text: str) -> str | None:
    """The file of a font that can draw all of `text`, if the system has one."""
    needed = set(map(ord, text.replace("\n", "")))
    return next((file for file in _font_files() if needed <= _letters(file)), None)


def make_legible(figure: Figure) -> dict[str, str]:
    """Give each text a font that can draw it. Returns the stand-in of each word that has none."""
    stand_ins: dict[str, str] = {}

    def legible(text: str) -> str:
        return text if font_for(text) else re.sub(r"\S+|[^\S \n]", stand_in, text)

    def stand_in(word: re.Match[str]) -> str:
        if font_for(word[0]) == _font_files()[0]:
            return word[0]
        return stand_ins.setdefault(word[0], f"[{len(stand_ins) + 1}]")

    # An axis writes its labels anew at each drawing, so they are changed at their source.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_majorticklabels()]
        if not all(map(font_for, labels)):
            axis.set_ticks(axis.get_majorticklocs(), [legible(label) for label in labels])
    for text in figure.findobj(Text):
        text.set_text(legible(text.get_text()))
        if (file := font_for(text.get_text())) != _font_files()[0]:
            font = text.get_fontproperties().copy()
            font.set_file(file)
            text.set_fontproperties(font)
    return stand_ins


@cache
def _font_files() -> list[str]:
    """Matplotlib's own comes first. The system is asked anew, as fonts may have been added."""
    own = font_manager.findfont("DejaVu Sans")
    found = sorted(font_manager.findSystemFonts())
    return [own, *sorted(found, key=lambda file: "regular" not in file.lower())]


@cache
def _letters(file: str) -> frozenset[int]:
    try:
        font = font_manager.get_font(file)
    except OSError, RuntimeError:  # damaged, or made of bitmaps
        return frozenset()
    only_boxes = "lastresort" in font.family_name.lower().replace(" ", "")
    return frozenset(() if only_boxes or not font.scalable else font.get_charmap())
