"""Where the labelled objects stand, and which of them the camera sees enough of."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from aldet.datasets.streets.street import HEIGHT, WIDTH, Street, pick, pick_by_share

MIN_SHORT_SIDE, MIN_LONG_SIDE = 16, 24  # pixels
MAX_ASPECT = 2.7
MAX_HIDDEN = 0.55
OCCLUDED_FROM = 0.05

# Width, height and depth in metres. Small things are larger than life, to survive downscaling.
SIZES = {
    "car": (1.95, 1.55, 3.0),
    "truck": (2.45, 3.0, 5.0),
    "bus": (2.6, 3.1, 6.0),
    "pedestrian": (0.8, 1.8, 0.4),
    "traffic sign": (1.3, 1.3, 1.0),
    "traffic light": (0.8, 1.75, 1.0),
}
SIDE_ON_CAR = (3.7, 1.55, 1.5)
VEHICLES = {"car": 0.84, "truck": 0.10, "bus": 0.06}
# Mean number proposed in an ordinary frame: vehicles, pedestrians, signs, lights.
RATES = {
    "city street": (5.8, 1.0, 1.15, 1.25),
    "highway": (4.2, 0.0, 0.8, 0.0),
    "residential": (4.2, 1.0, 1.1, 0.2),
}


@dataclass(frozen=True)
class Actor:
    """An object facing the camera, the middle of its base at (x, y, z), in metres."""

    category: str
    x: float
    y: float
    z: float
    width: float
    height: float
    depth: float

    def collides(self, other: Actor) -> bool:
        return (
            abs(self.x - other.x) < 0.4 * (self.width + other.width)
            and abs(self.z - other.z) < 0.5 * (self.depth + other.depth)
            and (self.y == 0) == (other.y == 0)
        )


@dataclass(frozen=True)
class Label:
    category: str
    box: tuple[int, int, int, int]  # x1, y1, x2, y2, inclusive and inside the image
    occluded: bool
    truncated: bool


def lay_out(street: Street, rng: Generator) -> list[tuple[Actor, Label]]:
    """The objects to paint, from far to near, each with its label."""
    actors: list[Actor] = []
    for actor in _propose(street, rng):
        if not any(actor.collides(other) for other in actors):
            actors.append(actor)
    return label_visible(street, actors)


def label_visible(street: Street, actors: list[Actor]) -> list[tuple[Actor, Label]]:
    """Drop what is too small, thin or hidden to be a fair target; return the rest far to near."""
    covered = np.zeros((HEIGHT, WIDTH), dtype=bool)
    visible = []
    # Going from near to far, everything that can hide an actor is settled before it.
    for actor in sorted(actors, key=lambda actor: actor.z):
        rect = street.upright(actor.x, actor.y, actor.z, actor.width, actor.height)
        left, top, right, bottom = (round(edge) for edge in rect)
        x1, y1, x2, y2 = max(left, 0), max(top, 0), min(right, WIDTH), min(bottom, HEIGHT)
        short, long = sorted((x2 - x1, y2 - y1))
        if short < MIN_SHORT_SIDE or not MIN_LONG_SIDE <= long <= MAX_ASPECT * short:
            continue
        area, area_in_frame = (right - left) * (bottom - top), short * long
        behind = int(np.count_nonzero(covered[y1:y2, x1:x2]))
        if area_in_frame - behind < (1 - MAX_HIDDEN) * area:
            continue
        covered[y1:y2, x1:x2] = True
        label = Label(
            actor.category,
            (x1, y1, x2 - 1, y2 - 1),
            occluded=behind > OCCLUDED_FROM * area,
            truncated=area_in_frame < area,
        )
        visible.append((actor, label))
    return visible[::-1]


def _propose(street: Street, rng: Generator) -> Iterator[Actor]:
    vehicles, pedestrians, signs, lights = (rng.poisson(rate) for rate in RATES[street.scene])
    if street.crowded and street.scene == "city street" and rng.random() < 0.6:
        yield from _crowd(street, rng)
    elif street.crowded:
        vehicles += 22
    for _ in range(pedestrians):
        yield _actor("pedestrian", _on_pavement(street, rng), 0, rng.uniform(8, 18), rng)
    if street.crossing and rng.random() < 0.5:
        x = rng.uniform(-street.kerb, street.kerb)
        yield Actor("car", x, 0, street.crossing + rng.uniform(4, 9), *SIDE_ON_CAR)
    for _ in range(vehicles):
        yield _vehicle(street, rng)
    for _ in range(signs):
        x = _on_pavement(street, rng)
        yield _actor("traffic sign", x, rng.uniform(2.1, 3.1), rng.uniform(8, 20), rng)
    junction = rng.uniform(11, 18)  # the lights of one junction hang in a row
    for _ in range(lights):
        x = pick(rng, (*street.lanes, -street.kerb - 0.4, street.kerb + 0.4))
        yield _actor("traffic light", x, 3.9 if x in street.lanes else 2.7, junction, rng)


def _vehicle(street: Street, rng: Generator) -> Actor:
    category = pick_by_share(rng, VEHICLES)
    x = pick(rng, street.lanes) + rng.uniform(-0.5, 0.5)
    # Uniform in log distance, so that no size on screen is much rarer than another.
    nearest, farthest = (6.0, 27.0) if category == "car" else (9.5, 32.0)
    return _actor(category, x, 0, nearest * (farthest / nearest) ** rng.random(), rng)


def _crowd(street: Street, rng: Generator) -> Iterator[Actor]:
    """People bunched on the crossing or, where there is none, along the pavements."""
    for _ in range(rng.integers(10, 19)):
        if street.crossing:
            x, z = rng.normal(0, street.kerb / 2), street.crossing + rng.uniform(0, 2.5)
        else:
            x, z = _on_pavement(street, rng), rng.uniform(9, 16)
        yield _actor("pedestrian", x, 0, z, rng)


def _on_pavement(street: Street, rng: Generator) -> float:
    return pick(rng, (-1, 1)) * rng.uniform(street.kerb + 0.4, street.frontage - 0.8)


def _actor(category: str, x: float, y: float, z: float, rng: Generator) -> Actor:
    width, height, depth = SIZES[category]
    scale, stretch = rng.uniform(0.92, 1.08), rng.uniform(0.92, 1.12)
    return Actor(category, x, y, z, width * scale, height * scale * stretch, depth)
