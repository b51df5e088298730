"""Buildings, trees and street furniture: the unlabelled things a detector must learn to ignore.

They stand beyond the pavement, further from the road than any labelled object, so they hide none.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from aldet.datasets.streets.backdrop import SNOW
from aldet.datasets.streets.canvas import Canvas
from aldet.datasets.streets.light import Colour, darken, mix
from aldet.datasets.streets.street import pick

WALLS = (
    (196, 128, 106),
    (226, 206, 174),
    (160, 174, 190),
    (216, 172, 128),
    (152, 178, 168),
    (206, 200, 198),
    (172, 144, 152),
)
ROOFS = ((150, 78, 64), (88, 92, 108), (116, 88, 72))
LEAVES = ((58, 126, 72), (84, 148, 70), (44, 106, 78), (128, 152, 62))
WINDOW, LIT_WINDOW = (92, 122, 152), (206, 172, 104)
WOOD, IRON, RAIL = (104, 78, 58), (84, 90, 100), (196, 202, 208)
FARTHEST = 85.0
STOREY = 3.0

# Paints one thing at a depth z on one side of the road (-1 is left, 1 is right).
Prop = Callable[[Canvas, int, float, Generator], None]


def paint_roadside(canvas: Canvas, rng: Generator) -> None:
    for side in (-1, 1):
        for props, spacing in ROWS[canvas.street.scene]:
            for z in np.arange(4.5 + rng.uniform(0, spacing / 3), FARTHEST, spacing)[::-1].tolist():
                pick(rng, props)(canvas, side, z, rng)


def _wall(
    canvas: Canvas, x: float, z: float, y: float, size: tuple[float, float], seen: Colour
) -> None:
    """A rectangle parallel to the road, `size` being its length and height."""
    length, height = size
    corners = ((y, z), (y + height, z), (y + height, z + length), (y, z + length))
    canvas.polygon([canvas.street.project(x, *corner) for corner in corners], seen)


def _window(canvas: Canvas, z: float, rng: Generator) -> Colour:
    if canvas.light.lamps_on and rng.random() < 0.3:
        return canvas.light.emitted(LIT_WINDOW, z)
    return canvas.light.reflected(WINDOW, z)


def _building(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    light, x, wall = canvas.light, side * canvas.street.frontage, pick(rng, WALLS)
    storeys = pick(rng, (2, 3, 3, 4, 5))
    height = storeys * STOREY + 0.6
    canvas.pen(x + side * 6, 0, z, 12, height).box((0, 0, 1, 1), darken(wall, 0.22))
    _wall(canvas, x, z, 0, (9, height), light.reflected(wall, z + 3))
    _wall(canvas, x, z, height - 0.4, (9, 0.4), light.reflected(darken(wall, 0.3), z + 3))
    _wall(canvas, x, z + 0.6, 2.6, (7.8, 0.5), light.reflected(pick(rng, ROOFS + LEAVES), z + 3))
    bays = 3 if z < 40 else 1  # far windows are too narrow to tell apart
    for bay in range(bays):
        start, length = z + (bay + 0.22) * 9 / bays, 5 / bays
        for storey in range(storeys):
            y = storey * STOREY + 0.7
            _wall(canvas, x, start, y, (length, 1.6), _window(canvas, start, rng))


def _house(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    wall = mix(pick(rng, WALLS), SNOW, 0.3)
    roof = SNOW if canvas.street.weather == "snowy" else pick(rng, ROOFS)
    x, eaves = side * (canvas.street.frontage + 2), rng.uniform(3.4, 5)
    _wall(canvas, x, z, 0, (6, eaves), canvas.light.reflected(darken(wall, 0.18), z))
    for start in (z + 1, z + 3.6):
        _wall(canvas, x, start, 1.2, (1.4, 1.4), _window(canvas, z, rng))
    pen = canvas.pen(x + side * 3, 0, z, 6, eaves)
    pen.box((0, 0, 1, 1), wall)
    pen.symmetric([(0.5, -0.55), (-0.08, 0.03)], roof)
    pen.box((0.42, 0.48, 0.58, 1), WOOD)
    for offset in (1.2, 4.8):
        pane = canvas.street.upright(x + side * offset, 1.3, z, 1.2, 1.3)
        canvas.rectangle(pane, _window(canvas, z, rng))


def _foliage(canvas: Canvas, rng: Generator) -> Colour:
    return mix(pick(rng, LEAVES), SNOW, 0.6 if canvas.street.weather == "snowy" else 0)


def _tree(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    setback = rng.uniform(1, 14) if canvas.street.scene == "highway" else 0.9
    height, leaves = rng.uniform(4, 6.5), _foliage(canvas, rng)
    pen = canvas.pen(side * (canvas.street.frontage + setback), 0, z, 0.55 * height, height)
    pen.box((0.45, 0.5, 0.55, 1), WOOD)
    if rng.random() < 0.35:
        pen.symmetric([(0.5, 0.2), (0.05, 0.84)], darken(leaves, 0.15))
        pen.symmetric([(0.5, 0), (0.17, 0.54)], leaves)
    else:
        pen.oval((0, 0.2, 1, 0.68), darken(leaves, 0.15))
        pen.oval((0.12, 0, 0.84, 0.52), leaves)


def _bush(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    pen = canvas.pen(side * canvas.street.frontage, 0, z, 1.5, rng.uniform(0.7, 1.1))
    leaves = _foliage(canvas, rng)
    pen.oval((0, 0.3, 1, 1.05), darken(leaves, 0.15))
    pen.oval((0.15, 0, 0.75, 0.8), leaves)


def _billboard(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    pen = canvas.pen(side * (canvas.street.frontage + 3), 0, z, 5, 5.5)
    pen.pair((0.2, 0.4, 0.24, 1), IRON)
    pen.box((0, 0, 1, 0.45), RAIL)
    pen.box((0.02, 0.02, 0.98, 0.43), pick(rng, WALLS))
    pen.shape([(0.06, 0.38), (0.24, 0.08), (0.42, 0.38)], pick(rng, ROOFS + LEAVES))
    pen.box((0.5, 0.12, 0.92, 0.19), SNOW)
    pen.box((0.5, 0.26, 0.8, 0.31), SNOW)


def _lamp_post(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    pen = canvas.pen(side * (canvas.street.frontage - 0.3), 0, z, 1, 6.5)
    head = 0.5 - side * 0.7
    pen.box((0.44, 0, 0.56, 1), IRON)
    pen.box((min(head, 0.5), 0, max(head, 0.5), 0.012), IRON)
    bulb = (head - 0.3, 0, head + 0.3, 0.035)
    if canvas.light.lamps_on:
        pen.lamp(bulb, (255, 226, 160), glare=rng.uniform(2, 3))
    else:
        pen.oval(bulb, RAIL)


def _guard_rail(canvas: Canvas, side: int, z: float, rng: Generator) -> None:
    x = side * (canvas.street.frontage - 0.4)
    canvas.pen(x, 0, z, 0.12, 0.7).box((0, 0, 1, 1), IRON)
    _wall(canvas, x, z - 4, 0.45, (4, 0.32), canvas.light.reflected(RAIL, z))


# Each scene's rows from the outermost in: what may stand there, and its spacing in metres.
ROWS: dict[str, list[tuple[tuple[Prop, ...], float]]] = {
    "city street": [((_building,), 9), ((_lamp_post, _lamp_post, _bush), 15)],
    "residential": [((_house,), 11), ((_tree, _tree, _bush, _bush, _lamp_post), 9)],
    "highway": [((_tree,) * 6 + (_bush, _billboard), 8), ((_guard_rail,), 4)],
}
