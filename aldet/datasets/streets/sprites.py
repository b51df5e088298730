"""The six labelled classes. Each touches all four sides of its pen, which keeps boxes tight."""

import math
from collections.abc import Callable

from numpy.random import Generator

from aldet.datasets.streets.canvas import Canvas, Pen
from aldet.datasets.streets.layout import Actor
from aldet.datasets.streets.light import Colour, darken, mix
from aldet.datasets.streets.street import Point, pick

WHITE, BLACK, STEEL = (242, 242, 238), (26, 27, 32), (132, 138, 146)
RED, YELLOW, BLUE = (214, 44, 46), (250, 200, 40), (36, 98, 200)
GREEN, ORANGE, TEAL = (30, 140, 90), (240, 130, 44), (40, 162, 176)
GLASS = (44, 66, 92)
PAINTS = (WHITE, RED, BLUE, TEAL, ORANGE, YELLOW, GREEN, (186, 192, 202), (58, 62, 78))
CLOTHES = (RED, YELLOW, BLUE, GREEN, ORANGE, WHITE, (150, 70, 170), (236, 110, 150))
TROUSERS = (BLACK, (40, 58, 110), (96, 66, 48), (70, 110, 170))
SKIN = ((250, 212, 180), (224, 170, 126), (170, 114, 76), (116, 76, 52))
HAIR = (BLACK, (86, 52, 30), (206, 160, 70), (180, 180, 184))
SIGNALS = ((255, 56, 48), (255, 190, 40), (50, 240, 130))
HEADLIGHT, TAIL_LIGHT = (255, 246, 206), (255, 52, 40)


def paint_actor(canvas: Canvas, actor: Actor, rng: Generator) -> None:
    pen = canvas.pen(actor.x, actor.y, actor.z, actor.width, actor.height)
    if actor.y > 0:
        _support(canvas, actor)
    else:
        shadow = canvas.pen(actor.x, -0.09, actor.z, actor.width * 1.08, 0.3)
        shadow.oval((0, 0, 1, 1), (58, 60, 68))
    SPRITES[actor.category](pen, rng)


def _support(canvas: Canvas, actor: Actor) -> None:
    """A pole underneath or, over the road, an arm reaching out from the nearer kerb."""
    foot, middle = actor.x, actor.y + actor.height / 2
    if abs(actor.x) < canvas.street.kerb:
        foot = math.copysign(canvas.street.kerb + 0.4, actor.x)
        # The arm runs along the top, where it crosses no other light of the row.
        middle = actor.y + actor.height
        arm = canvas.pen((foot + actor.x) / 2, middle, actor.z, abs(foot - actor.x), 0.09)
        arm.box((0, 0, 1, 1), STEEL)
    canvas.pen(foot, 0, actor.z, 0.11, middle).box((0, 0, 1, 1), STEEL)


def _vehicle_lamps(pen: Pen, top: float, bottom: float, oncoming: bool = False) -> None:
    colour, glare = (HEADLIGHT, 2.6) if oncoming else (TAIL_LIGHT, 1.6)
    for left in (0.05, 0.78):
        pen.lamp((left, top, left + 0.17, bottom), colour, glare)


def _car(pen: Pen, rng: Generator) -> None:
    left, top, right, bottom = pen.frame
    paint = pick(rng, PAINTS)
    if right - left > 2 * (bottom - top):
        _car_side_on(pen, paint, rng)
        return
    street = pen.canvas.street
    oncoming = street.scene != "highway" and right < street.vanishing_point[0] - 0.6 * (
        right - left
    )
    roof, waist = rng.uniform(0.12, 0.24), rng.uniform(0.36, 0.44)
    pen.pair((0.05, 0.75, 0.23, 1), BLACK)
    cabin = [(roof + 0.05, 0), (roof, 0.04), (0.07, waist)]
    pen.symmetric([*cabin, (0, waist + 0.1), (0, 0.82), (0.04, 0.87)], paint)
    pen.symmetric([(roof + 0.04, 0.08), (0.13, waist - 0.02)], GLASS)
    glint = [(0.52, 0.08), (0.64, 0.08), (0.52, waist - 0.02), (0.4, waist - 0.02)]
    pen.shape(glint, mix(GLASS, WHITE, 0.2))
    pen.symmetric([(0, 0.72), (0, 0.82), (0.04, 0.87)], darken(paint, 0.35))
    if oncoming:
        pen.box((0.29, 0.54, 0.71, 0.67), BLACK)
    else:
        pen.box((0.38, 0.58, 0.62, 0.68), pick(rng, (WHITE, YELLOW)))
    _vehicle_lamps(pen, 0.51, 0.64, oncoming)


def _car_side_on(pen: Pen, paint: Colour, rng: Generator) -> None:
    rear = rng.uniform(0.08, 0.25)  # from estate to saloon
    outline = [(0, 0.42), (rear - 0.08, 0.38), (rear + 0.04, 0), (0.6, 0), (0.76, 0.38)]
    pen.shape([*outline, (0.97, 0.48), (1, 0.6), (1, 0.84), (0, 0.84)], paint)
    pen.shape([(rear - 0.02, 0.38), (rear + 0.07, 0.08), (0.58, 0.08), (0.7, 0.38)], GLASS)
    pen.box((0.42, 0.05, 0.44, 0.4), paint)
    for left in (0.11, 0.7):
        pen.oval((left, 0.58, left + 0.18, 1), BLACK)
        pen.oval((left + 0.05, 0.7, left + 0.13, 0.88), STEEL)
    pen.lamp((0, 0.46, 0.05, 0.58), TAIL_LIGHT)
    pen.lamp((0.93, 0.5, 0.99, 0.61), HEADLIGHT, glare=3)


def _truck(pen: Pen, rng: Generator) -> None:
    paint = pick(rng, (WHITE, WHITE, (196, 204, 214), (156, 190, 220), (214, 198, 164)))
    pen.pair((0.04, 0.8, 0.3, 1), BLACK)
    pen.box((0, 0, 1, 0.76), darken(paint, 0.3))
    pen.pair((0.04, 0.03, 0.485, 0.73), paint)
    pen.pair((0.04, 0.26, 0.485, rng.uniform(0.3, 0.44)), pick(rng, (RED, BLUE, GREEN, paint)))
    pen.pair((0.35, 0.03, 0.37, 0.73), STEEL)
    pen.box((0.02, 0.76, 0.98, 0.89), BLACK)
    for left in (0.28, 0.45, 0.62):
        pen.shape(
            [(left + 0.04, 0.78), (left + 0.12, 0.78), (left + 0.08, 0.87), (left, 0.87)], YELLOW
        )
    _vehicle_lamps(pen, 0.78, 0.86)


def _bus(pen: Pen, rng: Generator) -> None:
    paint = pick(rng, (YELLOW, YELLOW, RED, GREEN, ORANGE))
    pen.pair((0.07, 0.85, 0.27, 1), BLACK)
    pen.symmetric([(0.12, 0), (0.03, 0.03), (0, 0.1), (0, 0.91)], paint)
    pen.box((0.2, 0.04, 0.8, 0.14), BLACK)
    for left in (0.28, 0.44, 0.6):
        pen.lamp((left, 0.065, left + 0.12, 0.115), (255, 176, 40), glare=1)
    pen.pair((0.07, 0.18, 0.48, 0.5), mix(GLASS, (130, 200, 230), 0.45))
    pen.box((0, 0.55, 1, 0.62), pick(rng, (WHITE, BLACK)))
    pen.box((0.32, 0.67, 0.68, 0.79), darken(paint, 0.4))
    pen.box((0, 0.84, 1, 0.91), BLACK)
    _vehicle_lamps(pen, 0.68, 0.78)


def _pedestrian(pen: Pen, rng: Generator) -> None:
    top, skin, trousers = pick(rng, CLOTHES), pick(rng, SKIN), pick(rng, TROUSERS)
    stride, hem = rng.uniform(0.06, 0.26), pick(rng, (0.55, 0.55, 0.7))
    legs: list[Point] = [(0.24, 0.5), (stride, 0.97), (stride + 0.22, 0.97), (0.5, 0.62)]
    pen.symmetric(legs, trousers)
    pen.pair((stride - 0.04, 0.96, stride + 0.22, 1), BLACK)
    pen.pair((0, 0.48, 0.14, 0.56), skin)
    pen.symmetric(
        [(0.3, 0.19), (0.14, 0.23), (0, 0.49), (0.15, 0.5), (0.27, 0.32)], darken(top, 0.2)
    )
    pen.symmetric([(0.3, 0.19), (0.24, 0.24), (0.25, 0.42), (0.44 - 0.4 * hem, hem)], top)
    pen.oval((0.28, 0, 0.72, 0.17), pick(rng, HAIR))
    pen.oval((0.32, 0.05, 0.68, 0.2), skin)


def _traffic_light(pen: Pen, rng: Generator) -> None:
    pen.box((0, 0, 1, 1), pick(rng, (YELLOW, YELLOW, (196, 200, 204))))
    pen.box((0.1, 0.04, 0.9, 0.96), BLACK)
    showing = pick(rng, (0, 0, 1, 2, 2))
    for row, colour in enumerate(SIGNALS):
        lens = (0.21, 0.08 + 0.29 * row, 0.79, 0.34 + 0.29 * row)
        if row == showing:
            pen.lamp(lens, colour)
        else:
            pen.oval(lens, darken(colour, 0.65))


def _stop_sign(pen: Pen) -> None:
    pen.symmetric([(0.29, 0), (0, 0.29), (0, 0.71), (0.29, 1)], WHITE)
    pen.symmetric([(0.32, 0.06), (0.06, 0.32), (0.06, 0.68), (0.32, 0.94)], RED)
    pen.box((0.2, 0.41, 0.8, 0.59), WHITE)


def _speed_sign(pen: Pen) -> None:
    pen.oval((0, 0, 1, 1), RED)
    pen.oval((0.14, 0.14, 0.86, 0.86), WHITE)
    pen.box((0.31, 0.33, 0.39, 0.67), BLACK)
    pen.oval((0.46, 0.32, 0.73, 0.68), BLACK)
    pen.oval((0.54, 0.4, 0.65, 0.6), WHITE)


def _warning_sign(pen: Pen) -> None:
    pen.symmetric([(0.5, 0), (0, 0.5), (0.5, 1)], BLACK)
    pen.symmetric([(0.5, 0.06), (0.06, 0.5), (0.5, 0.94)], YELLOW)
    pen.box((0.45, 0.26, 0.55, 0.56), BLACK)
    pen.box((0.45, 0.64, 0.55, 0.73), BLACK)


def _direction_sign(pen: Pen) -> None:
    pen.oval((0, 0, 1, 1), WHITE)
    pen.oval((0.06, 0.06, 0.94, 0.94), BLUE)
    pen.symmetric([(0.5, 0.16), (0.26, 0.48), (0.42, 0.48), (0.42, 0.8)], WHITE)


def _traffic_sign(pen: Pen, rng: Generator) -> None:
    pick(rng, (_stop_sign, _speed_sign, _warning_sign, _direction_sign))(pen)


SPRITES: dict[str, Callable[[Pen, Generator], None]] = {
    "car": _car,
    "truck": _truck,
    "bus": _bus,
    "pedestrian": _pedestrian,
    "traffic light": _traffic_light,
    "traffic sign": _traffic_sign,
}
