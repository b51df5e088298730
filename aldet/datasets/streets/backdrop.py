"""The sky, the skyline and the ground."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from aldet.datasets.streets.canvas import Canvas
from aldet.datasets.streets.light import Colour, mix
from aldet.datasets.streets.street import LANE_WIDTH, WIDTH

GRASS, SNOW, PAVING = (112, 166, 88), (236, 240, 246), (184, 180, 174)
ROAD_PAINT = (232, 232, 224)
CLOUDS = {"clear": 1, "partly cloudy": 6, "overcast": 7, "rainy": 6, "snowy": 3, "foggy": 0}
SKY_BANDS = 36
# The ground is painted in bands of one colour, so that it can fade with distance.
GROUND_EDGES = (900.0, 150.0, *(float(z) for z in np.geomspace(80, 5, 14)))


def paint_backdrop(canvas: Canvas, rng: Generator) -> None:
    _sky(canvas, rng)
    _skyline(canvas, rng)
    _ground(canvas, rng)
    _road_marks(canvas, rng)


def _sky(canvas: Canvas, rng: Generator) -> None:
    street, light = canvas.street, canvas.light
    step = street.vanishing_point[1] / SKY_BANDS
    for band in range(SKY_BANDS):
        colour = mix(light.zenith, light.horizon, band / SKY_BANDS)
        canvas.rectangle((0, band * step, WIDTH, (band + 1) * step), colour)
    if street.timeofday == "night" and street.weather == "clear":
        for u, v in rng.uniform(0, (WIDTH, 110), (30, 2)).tolist():
            canvas.rectangle((u, v, u + 0.6, v + 0.6), (190, 196, 220))
    cloud = mix(light.horizon, light.reflected((255, 255, 255), 0), 0.15 if light.lamps_on else 0.7)
    for _ in range(CLOUDS[street.weather]):
        u, v, size = rng.uniform((0, 15, 14), (WIDTH, 95, 34)).tolist()
        canvas.ellipse((u - 1.7 * size, v - 0.3 * size, u + 1.7 * size, v + 0.25 * size), cloud)
        canvas.ellipse((u - size, v - 0.75 * size, u + 0.2 * size, v + 0.1 * size), cloud)
        canvas.ellipse((u - 0.1 * size, v - 0.55 * size, u + size, v + 0.1 * size), cloud)


def _skyline(canvas: Canvas, rng: Generator) -> None:
    street, light = canvas.street, canvas.light
    centre, horizon = street.vanishing_point
    if street.scene == "city street":
        for u in np.arange(centre - 70, centre + 70, 14).tolist():
            colour = light.reflected((110, 130, 164), rng.uniform(130, 240))
            canvas.rectangle((u, horizon - rng.uniform(20, 75), u + 14, horizon + 1), colour)
        return
    columns = np.linspace(0, WIDTH, 33)
    hill = SNOW if street.weather == "snowy" else (70, 124, 104)
    for z, height in ((260, 26), (120, 12)):
        waves = np.sin(columns / rng.uniform(40, 90) + rng.uniform(0, 6))
        ridge = zip(columns.tolist(), (horizon - height * (1 + 0.5 * waves)).tolist(), strict=True)
        canvas.polygon([(0, horizon + 1), *ridge, (WIDTH, horizon + 1)], light.reflected(hill, z))


def _ground(canvas: Canvas, rng: Generator) -> None:
    street = canvas.street
    land = PAVING if street.scene == "city street" else GRASS
    verge = (168, 160, 128) if street.scene == "highway" else PAVING
    asphalt = mix((78, 82, 92), (112, 112, 118), rng.random())
    if street.weather == "snowy":
        land, verge, asphalt = SNOW, mix(verge, SNOW, 0.75), mix(asphalt, SNOW, 0.25)
    verge_edge = street.kerb + 1.2 if street.scene == "highway" else street.frontage
    for far, near in pairwise(GROUND_EDGES):
        top, bottom = street.project(0, 0, far)[1], street.project(0, 0, near)[1]
        canvas.rectangle((0, top, WIDTH, bottom), canvas.light.reflected(land, near))
        _patch(canvas, -verge_edge, verge_edge, near, far, verge)
        _patch(canvas, -street.kerb - 0.2, street.kerb + 0.2, near, far, ROAD_PAINT)
        _patch(canvas, -street.kerb, street.kerb, near, far, asphalt)


def _road_marks(canvas: Canvas, rng: Generator) -> None:
    street = canvas.street
    colour = (236, 200, 84) if street.scene == "residential" else ROAD_PAINT
    for z in np.arange(rng.uniform(2, 6), 70, 5.5).tolist():
        if street.crossing and -3 < z - street.crossing < 3:
            continue
        for lane in street.lanes[1:]:
            x = lane - LANE_WIDTH / 2
            _patch(canvas, x - 0.07, x + 0.07, z, z + 2.4, colour)
    if street.crossing:
        for x in np.arange(0.25 - street.kerb, street.kerb - 0.5, 1.0).tolist():
            _patch(canvas, x, x + 0.5, street.crossing, street.crossing + 2.5, ROAD_PAINT)


def _patch(
    canvas: Canvas, left: float, right: float, near: float, far: float, colour: Colour
) -> None:
    """A rectangle lying on the ground, in metres."""
    corners = ((left, near), (right, near), (right, far), (left, far))
    points = [canvas.street.project(x, 0, z) for x, z in corners]
    canvas.polygon(points, canvas.light.reflected(colour, near))
