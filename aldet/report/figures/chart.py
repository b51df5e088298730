"""A figure with the numbers behind it, and the look that all figures share."""

import math
import re
import textwrap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aldet.report.arms import Arm
from aldet.report.text import write_csv

DPI = 130
ROW = 0.3  # inches for each arm in a figure with one row an arm
ATTRIBUTE_NAMES = {"timeofday": "time of day", "size": "box size"}


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: Figure
    table: pd.DataFrame

    @property
    def stem(self) -> str:
        """Safe as a file name, and still unlike every other, whatever the user's words in it."""
        safe = re.sub(r"[^a-z0-9_.-]+", "-", self.name.lower())[:60]
        return safe if safe == self.name else f"{safe}-{zlib.crc32(self.name.encode()):08x}"

    def save(self, folder: Path, pdf: bool = True) -> None:
        write_csv(self.table, folder / f"{self.stem}.csv")
        self.figure.savefig(folder / f"{self.stem}.png", dpi=DPI)
        if pdf:
            self.figure.set_layout_engine("none")  # laying out again would double the time
            self.figure.savefig(folder / f"{self.stem}.pdf", metadata={"CreationDate": None})


@contextmanager
def style() -> Iterator[None]:
    """Figures must be both made and saved inside this."""
    with mpl.rc_context(
        {
            "text.parse_math": False,  # a $ in a class name is a dollar sign
            "font.size": 9.5,
            "axes.titlesize": 10,
            "figure.titlesize": 11,
            "figure.labelsize": 9.5,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "grid.color": "#e6e6e6",
            "legend.frameon": False,
            "pdf.fonttype": 42,
        }
    ):
        yield


def new_figure(title: str, arms: list[Arm], width: float, height: float) -> Figure:
    """The title names the data, so that generated scenes are never taken for real ones."""
    figure = Figure((width, height), layout="constrained")
    data = ", ".join(dict.fromkeys(arm.runs[0].data for arm in arms))
    figure.suptitle(textwrap.fill(f"{title}: {data}", int(width * 10)), fontweight="bold")
    return figure


def panels(title: str, arms: list[Arm], height: float) -> tuple[Figure, list[Axes]]:
    """One panel for each arm, on shared axes."""
    rows = math.ceil(len(arms) / 4)
    columns = math.ceil(len(arms) / rows)
    figure = new_figure(title, arms, max(5.5, 1.5 + 2.1 * columns), 1.3 + height * rows)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    axes = list(grid.flat)
    for index in range(len(arms), len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    for arm, ax in zip(arms, axes, strict=False):
        chip = {"facecolor": arm.colour, "alpha": 0.2, "edgecolor": "none", "pad": 2}
        ax.set_title(textwrap.fill(arm.label, 26), y=1.01, bbox=chip)
    return figure, axes[: len(arms)]


def name_rows(ax: Axes, labels: list[str]) -> None:
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def number_grid(ax: Axes, table: pd.DataFrame, title: str, colours: str = "Blues") -> None:
    """Fractions, shaded and written out in hundredths."""
    values = 100 * table.astype(float).rename(columns=short)
    top = np.nanmax(values.to_numpy(), initial=1e-9) * 1.8  # pale enough for black figures
    figures = {"color": "black", "size": 8.5, "in_layout": False}
    numbers = {"annot": True, "fmt": ".1f", "annot_kws": figures}
    named = {"xticklabels": True, "yticklabels": True}  # else crowded names are left out
    sns.heatmap(values, vmin=0, vmax=top, cmap=colours, cbar=False, lw=1, ax=ax, **numbers, **named)
    ax.set(title=title, xlabel="", ylabel="")
    ax.tick_params(length=0, rotation=0)
    for label in ax.get_xticklabels():
        label.set(rotation=35, ha="right", rotation_mode="anchor")


def short(name: str, most: int = 24) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def spoken(attribute: str) -> str:
    return ATTRIBUTE_NAMES.get(attribute, attribute)
