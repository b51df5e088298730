"""One labelled frame, painted from far to near."""

from dataclasses import dataclass

from numpy.random import Generator
from PIL import Image

from aldet.datasets.streets.backdrop import paint_backdrop
from aldet.datasets.streets.canvas import Canvas
from aldet.datasets.streets.layout import Label, lay_out
from aldet.datasets.streets.light import sample_light
from aldet.datasets.streets.roadside import paint_roadside
from aldet.datasets.streets.sprites import paint_actor
from aldet.datasets.streets.street import Street, sample_street
from aldet.datasets.streets.weather import add_precipitation, add_sensor_noise


@dataclass(frozen=True)
class Scene:
    image: Image.Image  # RGB, 512 x 288
    street: Street
    labels: tuple[Label, ...]


def draw_scene(rng: Generator) -> Scene:
    """A random street seen from a car; it depends on nothing but the state of `rng`."""
    street = sample_street(rng)
    placed = lay_out(street, rng)
    canvas = Canvas(street, sample_light(street, rng))
    paint_backdrop(canvas, rng)
    paint_roadside(canvas, rng)
    for actor, _ in placed:
        paint_actor(canvas, actor, rng)
    image = canvas.finish()
    add_precipitation(image, street, rng)
    return Scene(add_sensor_noise(image, street, rng), street, tuple(label for _, label in placed))
