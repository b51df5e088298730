"""A strategy's highest and lowest scored images, with its boxes and the objectness heat map."""

import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from PIL import Image

from aldet.records.evidence import UNCERTAINTIES
from aldet.records.results import Example
from aldet.report.arms import Arm
from aldet.report.figures.chart import Chart, new_figure, short

MOST_BOXES, MOST_NAMED = 12, 3
GAP, HEADING, TABLE = 0.03, 0.09, 0.26  # in widths of a picture


@dataclass(frozen=True)
class Gallery:
    examples: list[Example]
    files: dict[str, bytes]


def pictures(arm: Arm, gallery: Gallery) -> Chart:
    examples = gallery.examples
    images = [Image.open(io.BytesIO(gallery.files[each.picture])) for each in examples]
    height = max(image.height / image.width for image in images)
    ends = [[e for e in examples if e.highest == end] for end in (True, False)]
    # Under each picture is its heat map, or its table of uncertainties, or nothing.
    heated, spread = bool(examples[0].heat), examples[0].spreads is not None
    band = height + (height if heated else TABLE * spread) + GAP + 2 * HEADING
    width, depth = len(ends[0]) * (1 + GAP), band * sum(map(bool, ends))
    figure = new_figure(
        f"What {arm.label} scored highest and lowest", [arm], 9.5, 0.6 + 2.7 * depth
    )
    ax = figure.subplots()  # one set of axes for all, which draws several times faster

    objects = _objects(examples, arm.strategy)
    top = max((u for each in examples for u in each.utilities or []), default=0)
    utility = ScalarMappable(Normalize(0, top or 1), colormaps["viridis"])
    heat = ScalarMappable(Normalize(0, max(e.heat_max for e in examples) or 1), colormaps["magma"])
    for example, image in zip(examples, images, strict=True):
        row = int(not example.highest)
        x, y = ends[row].index(example) * (1 + GAP), row * band + 1.5 * HEADING
        end = "High" if example.highest else "Low"
        ax.text(x, y - 0.02, f"{end}: {example.score:.3g}  {short(example.image)}", size=8)
        layers: list[tuple[Image.Image, float]] = [(image, y)]
        if example.heat:
            levels = np.asarray(Image.open(io.BytesIO(gallery.files[example.heat]))) / 255
            colours = heat.to_rgba(levels * example.heat_max, bytes=True)
            glow = Image.blend(image, Image.fromarray(colours[..., :3]), 0.8)
            layers.append((glow, y + height + GAP))
        for picture, at in layers:
            extent = (x, x + 1, at + image.height / image.width, at)
            ax.imshow(picture, extent=extent, interpolation="none")
        _draw_boxes(ax, objects[example.image], (x, y), 1 / image.width, utility)
        if spread:
            ax.text(
                x,
                y + height + GAP,
                _table(objects[example.image]),
                size=7,
                family="monospace",
                va="top",
            )
    ax.set(xlim=(0, width), ylim=(depth, 0))
    figure.set_layout_engine("none")
    ax.set_position((0.01, 0, 0.89, 0.96))
    ax.set_axis_off()
    if top:
        figure.colorbar(utility, cax=ax.inset_axes((1.01, 0.55, 0.015, 0.35)), label="Box utility")
    if heated:
        figure.colorbar(heat, cax=ax.inset_axes((1.01, 0.1, 0.015, 0.35)), label="Objectness BALD")

    rows = [
        {"image": example.image, "score": example.score} | fields
        for example in examples
        for fields in [each.fields() for each in objects[example.image]] or [{}]
    ]
    caption = f"The last scoring of one seed, with up to {MOST_BOXES} boxes of each image."
    caption += " Under each image is where the samples disagree on objectness." * heated
    caption += (
        " Under each are the aleatoric and epistemic uncertainties of location and class, for the "
        "detections with the highest."
    ) * spread
    return Chart(f"pictures-{arm.label}", caption, figure, pd.DataFrame(rows))


class _Object(NamedTuple):
    name: str
    value: float | None
    box: tuple[float, ...]
    spreads: list[float]

    def fields(self) -> dict[str, object]:
        corners = dict(zip(("x1", "y1", "x2", "y2"), self.box, strict=True))
        spreads = dict(zip(UNCERTAINTIES, self.spreads, strict=False))
        return {"class": self.name, "utility": self.value, **corners, **spreads}


def _objects(examples: list[Example], strategy: str) -> dict[str, list[_Object]]:
    """Each image's, from the most uncertain down. Spreads are z-scored over these examples."""
    rows = np.array([row for each in examples for row in each.spreads or []] or [[0] * 4])
    kinds = [i for i, kind in enumerate(UNCERTAINTIES) if strategy.startswith(kind)] or slice(None)

    def rank(each: _Object) -> float:
        if not each.spreads:
            return -(each.value or 0)
        return -float(((each.spreads - rows.mean(0)) / (rows.std(0) + 1e-12))[kinds].max())

    found = {}
    for each in examples:
        objects = [
            _Object(
                name,
                each.utilities[i] if each.utilities else None,
                each.boxes[i],
                each.spreads[i] if each.spreads else [],
            )
            for i, name in enumerate(each.classes)
        ]
        found[each.image] = sorted(objects, key=rank)
    return found


def _table(objects: list[_Object]) -> str:
    lines = [f"{'':12}{'loc al':>8}{'loc ep':>8}{'cls al':>8}{'cls ep':>8}"]
    for number, each in enumerate(objects[:MOST_NAMED], 1):
        lines.append(
            f"{number} {short(each.name, 10):10}" + "".join(f"{v:8.4f}" for v in each.spreads)
        )
    return "\n".join(lines)


def _draw_boxes(
    ax: Axes,
    objects: list[_Object],
    origin: tuple[float, float],
    scale: float,
    utility: ScalarMappable,
) -> None:
    outlines, colours = [], []
    named: list[tuple[float, float]] = []
    for number, (name, value, box, spreads) in enumerate(objects[:MOST_BOXES], 1):
        x1, y1, x2, y2 = np.array(box) * scale + origin * 2
        outlines.append([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])
        colours.append("white" if value is None else tuple(utility.to_rgba(np.array([value]))[0]))
        label = short(name, 14) + ("" if value is None else f" {value:.2f}")
        at = min(x1, origin[0] + 1 - 0.019 * len(label)), max(y1 - 0.01, origin[1] + 0.04)
        label = str(number) if spreads else label
        clear = bool(spreads) or all(
            abs(at[0] - x) > 0.3 or abs(at[1] - y) > 0.05 for x, y in named
        )
        if clear and len(named) < MOST_NAMED:
            named.append(at)
            backing = {"facecolor": "black", "alpha": 0.6, "pad": 1, "edgecolor": "none"}
            ax.text(*at, label, size=6, color="white", bbox=backing, in_layout=False)
    ax.add_collection(PolyCollection(outlines[::-1], fc="none", ec=colours[::-1], lw=1.2))
