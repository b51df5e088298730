"""Sheets that show each suspect close up, among the other labels of its image."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from aldet.audit.suspects import DOUBLED, Suspect
from aldet.datasets import pixels
from aldet.datasets.raw import RawBox
from aldet.report.sheet import font_of, write_text

WIDTH, HEIGHT, COLUMNS, GAP, LINE = 400, 300, 4, 8, 17
CONTEXT = 2.5  # how many times wider than the suspect the view is
LEAST_VIEW = 0.3  # of the image's side, unless that leaves over a pixel for each of the tile's
DOUBTED, DETECTED, OTHER = "#FF8C1A", "#33CCFF", "#FFFFFF"
KEY = "Orange: the label in doubt. Blue: what the detector sees. White: the other labels."


@dataclass(frozen=True)
class Shown:
    rank: int
    suspect: Suspect
    path: Path  # of an image with 8 bits
    size: tuple[int, int]
    labels: list[RawBox]


def sheet(shown: Sequence[Shown]) -> Image.Image:
    step, top = HEIGHT + 3 * LINE + 2 * GAP, LINE + 2 * GAP
    width = max(2, min(COLUMNS, len(shown))) * (WIDTH + GAP) + GAP
    page = Image.new("RGB", (width, top + step * -(-len(shown) // COLUMNS)), "white")
    pen = ImageDraw.Draw(page)
    write_text(pen, (GAP, GAP), KEY)
    for number, each in enumerate(shown):
        x, y = GAP + number % COLUMNS * (WIDTH + GAP), top + number // COLUMNS * step
        page.paste(_close_up(each), (x, y))
        title = f"{each.rank}. {each.suspect.kind.capitalize()}: {each.suspect.image}"
        lines = [title[:54], *textwrap.wrap(each.suspect.reason, 62, max_lines=2)]
        for row, line in enumerate(lines):
            write_text(pen, (x, y + HEIGHT + 3 + row * LINE), line)
    return page


def _close_up(shown: Shown) -> Image.Image:
    suspect, size, tile = shown.suspect, np.array(shown.size), np.array([WIDTH, HEIGHT])
    points = np.reshape([suspect.box.corners, suspect.other.corners], (-1, 2))
    extent = np.maximum(CONTEXT * np.ptp(points, axis=0), np.minimum(LEAST_VIEW * size, tile))
    zoom = (tile / np.minimum(extent, size)).min()
    view = np.minimum(tile / zoom, size)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    origin = (centre - view / 2).clip(0, size - view)
    whole = Image.fromarray(pixels.load(shown.path, list(shown.size)))
    width, height = np.maximum((view * zoom).round(), 1).astype(int).tolist()
    picture = whole.resize((width, height), box=(*origin, *np.minimum(origin + view, size)))
    pen = ImageDraw.Draw(picture)

    def draw(box: RawBox, ink: str, line: int, below: bool = False) -> None:
        x1, y1, x2, y2 = ((np.reshape(box.corners, (2, 2)) - origin) * zoom).ravel().tolist()
        if x2 < 0 or y2 < 0 or x1 > width or y1 > height:
            return
        pen.rectangle((x1, y1, x2, y2), outline=ink, width=line)
        name = box.category + ("" if box.score is None else f" {box.score:.2f}")
        if ink != OTHER and (font := font_of(name, 14)):
            x = max(0, min(x1, width - font.getlength(name) - 6))
            y = min(y2, height - LINE) if below else max(y1 - LINE, 0)
            pen.rectangle((x, y, x + font.getlength(name) + 6, y + LINE), ink)
            pen.text((x + 3, y), name, "black", font)

    for box in shown.labels:
        if box not in (suspect.label, suspect.other):
            draw(box, OTHER, 1)
    if suspect.label:
        draw(suspect.label, DOUBTED, 4)
    draw(suspect.other, DOUBTED if suspect.kind == DOUBLED else DETECTED, 2, below=True)
    framed = Image.new("RGB", (WIDTH, HEIGHT), "#EEEEEE")
    framed.paste(picture, ((WIDTH - width) // 2, (HEIGHT - height) // 2))
    return framed
