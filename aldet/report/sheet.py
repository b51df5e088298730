"""A contact sheet: small images with their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from aldet.datasets import pixels
from aldet.datasets.raw import RawBox

TILE, COLUMNS, CAPTION, GAP = 400, 4, 22, 6
INKS = ["#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#FFFFFF", "#88CCEE"]


@dataclass(frozen=True)
class Tile:
    path: Path
    width: int  # of the image, in whose pixels the boxes are
    caption: str
    boxes: Sequence[RawBox]


def contact_sheet(tiles: Sequence[Tile], title: str) -> Image.Image:
    pictures = [Image.fromarray(pixels.load(tile.path, [TILE, TILE])) for tile in tiles]
    step = max(picture.height for picture in pictures) + CAPTION + GAP
    columns, rows = min(COLUMNS, len(tiles)), -(-len(tiles) // COLUMNS)
    sheet = Image.new("RGB", (columns * (TILE + GAP) + GAP, CAPTION + GAP + rows * step), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    pen.text((GAP, GAP), title, "black", font)
    names = sorted({box.category for tile in tiles for box in tile.boxes})
    inks = {name: INKS[index % len(INKS)] for index, name in enumerate(names)}
    for number, (tile, picture) in enumerate(zip(tiles, pictures, strict=True)):
        _draw_boxes(picture, tile, inks)
        x, y = GAP + number % COLUMNS * (TILE + GAP), CAPTION + GAP + number // COLUMNS * step
        sheet.paste(picture, (x, y))
        pen.text((x, y + picture.height + 3), tile.caption[:58], "black", font)
    return sheet


def _draw_boxes(picture: Image.Image, tile: Tile, inks: dict[str, str]) -> None:
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(11)
    for box in tile.boxes:
        x1, y1, x2, y2 = (value * picture.width / tile.width for value in box.corners)
        if x2 >= x1 and y2 >= y1:
            pen.rectangle((x1, y1, x2, y2), outline=inks[box.category], width=2)
            label = box.category + ("" if box.score is None else f" {box.score:.2f}")
            at = max(x1, 0) + 2, max(y1 - 13, 0)
            pen.text(at, label, inks[box.category], font, stroke_width=1, stroke_fill="black")
