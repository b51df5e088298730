"""A contact sheet: small images with their boxes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from aldet.datasets import pixels
from aldet.datasets.raw import RawBox
from aldet.records.images import Scale

TILE, COLUMNS, CAPTION, GAP = 400, 4, 22, 6
INKS = ["#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#FFFFFF", "#88CCEE"]


@dataclass(frozen=True)
class Tile:
    path: Path
    width: int  # of the image, in whose pixels the boxes are
    caption: str
    boxes: Sequence[RawBox]
    scale: Scale | None = None


def contact_sheet(tiles: Sequence[Tile], title: str, classes: Sequence[str] = ()) -> Image.Image:
    """A class that no font can draw is shown as its place in `classes`, or in the alphabet."""
    pictures = [Image.fromarray(pixels.load(tile.path, [TILE, TILE], tile.scale)) for tile in tiles]
    step = max(picture.height for picture in pictures) + CAPTION + GAP
    columns, rows = min(COLUMNS, len(tiles)), -(-len(tiles) // COLUMNS)
    sheet = Image.new("RGB", (columns * (TILE + GAP) + GAP, CAPTION + GAP + rows * step), "white")
    pen = ImageDraw.Draw(sheet)
    write_text(pen, (GAP, GAP), title)
    names = sorted({box.category for tile in tiles for box in tile.boxes})
    inks = {name: INKS[index % len(INKS)] for index, name in enumerate(names)}
    places = {name: place for place, name in enumerate(dict.fromkeys([*classes, *names]), 1)}
    shown = {name: name if font_of(name, 11) else f"class {places[name]}" for name in names}
    for number, (tile, picture) in enumerate(zip(tiles, pictures, strict=True)):
        _draw_boxes(picture, tile, inks, shown)
        x, y = GAP + number % COLUMNS * (TILE + GAP), CAPTION + GAP + number // COLUMNS * step
        sheet.paste(picture, (x, y))
        write_text(pen, (x, y + picture.height + 3), tile.caption[:58])
    return sheet


def _draw_boxes(
    picture: Image.Image, tile: Tile, inks: dict[str, str], shown: dict[str, str]
) -> None:
    pen = ImageDraw.Draw(picture)
    for box in tile.boxes:
        x1, y1, x2, y2 = (value * picture.width / tile.width for value in box.corners)
        if x2 >= x1 and y2 >= y1:
            pen.rectangle((x1, y1, x2, y2), outline=inks[box.category], width=2)
            label = shown[box.category] + ("" if box.score is None else f" {box.score:.2f}")
            x, y, font = max(x1, 0), max(y1 - 12, 0), font_of(label, 11)
            pen.rectangle((x, y, x + pen.textlength(label, font) + 3, y + 12), inks[box.category])
            pen.text((x + 2, y - 1), label, "black", font)


def write_text(pen: ImageDraw.ImageDraw, at: tuple[int, int], text: str) -> None:
    """In black, with ? for letters that no font can draw."""
    text = re.sub(r"[\x00-\x1f]", " ", text)
    if not font_of(text, 13):
        text = text.encode("ascii", "replace").decode()
    pen.text(at, text, "black", font_of(text, 13))


def font_of(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont | None:
    if text.isascii():
        return _load_font(None, size)
    from aldet.report.fonts import font_for  # matplotlib is slow to import

    file = font_for(text)
    return _load_font(file, size) if file else None


@cache
def _load_font(file: str | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
