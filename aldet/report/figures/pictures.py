"""A strategy's highest and lowest scored images, with its boxes and the objectness heat map."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from PIL import Image

from aldet.records.results import Example
from aldet.report.arms import Arm
from aldet.report.figures.chart import Chart, new_figure, short

MOST_BOXES, MOST_NAMED = 12, 3
GAP, HEADING = 0.03, 0.09  # in widths of a picture


@dataclass(frozen=True)
class Gallery:
    examples: list[Example]
    files: dict[str, bytes]


def pictures(arm: Arm, gallery: Gallery) -> Chart:
    examples = gallery.examples
    images = [Image.open(io.BytesIO(gallery.files[each.picture])) for each in examples]
    height = max(image.height / image.width for image in images)
    ends = [[e for e in examples if e.highest == end] for end in (True, False)]
    band = 2 * height + GAP + 2 * HEADING  # a row of pictures over a row of heat maps
    width, depth = len(ends[0]) * (1 + GAP), band * sum(map(bool, ends))
    figure = new_figure(
        f"What {arm.label} scored highest and lowest", [arm], 9.5, 0.6 + 2.7 * depth
    )
    ax = figure.subplots()  # one set of axes for all, which draws several times faster

    top = max((u for each in examples for u in each.utilities or []), default=0)
    utility = ScalarMappable(Normalize(0, top or 1), colormaps["viridis"])
    heat = ScalarMappable(Normalize(0, max(e.heat_max for e in examples) or 1), colormaps["magma"])
    for example, image in zip(examples, images, strict=True):
        row = int(not example.highest)
        x, y = ends[row].index(example) * (1 + GAP), row * band + 1.5 * HEADING
        end = "High" if example.highest else "Low"
        ax.text(x, y - 0.02, f"{end}: {example.score:.3g}  {short(example.image)}", size=8)
        levels = np.asarray(Image.open(io.BytesIO(gallery.files[example.heat]))) / 255
        colours = heat.to_rgba(levels * example.heat_max, bytes=True)
        glow = Image.blend(image, Image.fromarray(colours[..., :3]), 0.8)
        for picture, at in ((image, y), (glow, y + height + GAP)):
            extent = (x, x + 1, at + image.height / image.width, at)
            ax.imshow(picture, extent=extent, interpolation="none")
        _draw_boxes(ax, example, (x, y), 1 / image.width, utility)
    ax.set(xlim=(0, width), ylim=(depth, 0))
    figure.set_layout_engine("none")
    ax.set_position((0.01, 0, 0.89, 0.96))
    ax.set_axis_off()
    if top:
        figure.colorbar(utility, cax=ax.inset_axes((1.01, 0.55, 0.015, 0.35)), label="Box utility")
    figure.colorbar(heat, cax=ax.inset_axes((1.01, 0.1, 0.015, 0.35)), label="Objectness BALD")

    rows = [
        (each.image, each.score, name, value, *box)
        for each in examples
        for name, value, box in _objects(each) or [("", None, (np.nan,) * 4)]
    ]
    columns = ["image", "score", "class", "utility", "x1", "y1", "x2", "y2"]
    caption = (
        f"The last scoring of one seed. Up to {MOST_BOXES} boxes of an image are drawn, those of "
        "the highest utility. Under each image is where the samples disagree on objectness."
    )
    return Chart(f"pictures-{arm.label}", caption, figure, pd.DataFrame(rows, columns=columns))


def _objects(example: Example) -> list[tuple[str, float | None, tuple[float, ...]]]:
    values: Sequence[float | None] = example.utilities or [None for _ in example.boxes]
    objects = zip(example.classes, values, example.boxes, strict=True)
    return sorted(objects, key=lambda each: -(each[1] or 0))


def _draw_boxes(
    ax: Axes, example: Example, origin: tuple[float, float], scale: float, utility: ScalarMappable
) -> None:
    outlines, colours = [], []
    named: list[tuple[float, float]] = []
    for name, value, box in _objects(example)[:MOST_BOXES]:
        x1, y1, x2, y2 = np.array(box) * scale + origin * 2
        outlines.append([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
        colours.append("white" if value is None else tuple(utility.to_rgba(np.array([value]))[0]))
        label = short(name, 14) + ("" if value is None else f" {value:.2f}")
        at = min(x1, origin[0] + 1 - 0.019 * len(label)), max(y1 - 0.01, origin[1] + 0.04)
        clear = all(abs(at[0] - x) > 0.3 or abs(at[1] - y) > 0.05 for x, y in named)
        if clear and len(named) < MOST_NAMED:
            named.append(at)
            backing = {"facecolor": "black", "alpha": 0.6, "pad": 1, "edgecolor": "none"}
            ax.text(*at, label, size=6, color="white", bbox=backing, in_layout=False)
    ax.add_collection(PolyCollection(outlines[::-1], fc="none", ec=colours[::-1], lw=1.2))
