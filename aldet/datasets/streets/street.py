"""The street a frame shows: its attributes, its cross-section and the camera on it.

World coordinates are metres: x to the right of the road's centre, y up, z ahead of the camera.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from numpy.random import Generator

Point = tuple[float, float]
Rect = tuple[float, float, float, float]  # left, top, right, bottom

WIDTH, HEIGHT = 512, 288
FOCAL_LENGTH = 400.0  # pixels
CAMERA_HEIGHT = 2.0
LANE_WIDTH = 3.0
PAVEMENT_WIDTH = 3.0

WEATHER = {
    "clear": 0.42,
    "partly cloudy": 0.15,
    "overcast": 0.14,
    "rainy": 0.10,
    "foggy": 0.10,
    "snowy": 0.09,
}
SCENES = {"city street": 0.55, "highway": 0.27, "residential": 0.18}
TIMES_OF_DAY = {"daytime": 0.62, "night": 0.25, "dawn/dusk": 0.13}
CROWDED_SHARE = 0.17


@dataclass(frozen=True)
class Street:
    weather: str
    scene: str
    timeofday: str
    crowded: bool
    lanes: tuple[float, ...]  # x of each lane's centre
    crossing: float | None  # z of the zebra crossing
    camera_x: float
    vanishing_point: Point

    @property
    def kerb(self) -> float:
        """Distance from the road's centre to its edge."""
        return self.lanes[-1] + LANE_WIDTH / 2

    @property
    def frontage(self) -> float:
        """Distance from the road's centre to the far edge of the pavement."""
        return self.kerb + PAVEMENT_WIDTH

    def project(self, x: float, y: float, z: float) -> Point:
        """The pixel at which a pinhole camera sees a point of the world."""
        u, v = self.vanishing_point
        scale = FOCAL_LENGTH / z
        return u + (x - self.camera_x) * scale, v + (CAMERA_HEIGHT - y) * scale

    def upright(self, x: float, y: float, z: float, width: float, height: float) -> Rect:
        """The pixels of a rectangle that faces the camera, given the middle of its base."""
        return (*self.project(x - width / 2, y + height, z), *self.project(x + width / 2, y, z))


def pick[T](rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.random() * len(options))]


def pick_by_share(rng: Generator, shares: Mapping[str, float]) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def sample_street(rng: Generator) -> Street:
    scene = pick_by_share(rng, SCENES)
    count = pick(rng, {"city street": (2, 3, 3), "highway": (3, 4), "residential": (2,)}[scene])
    lanes = tuple((lane - (count - 1) / 2) * LANE_WIDTH for lane in range(count))
    has_crossing = scene != "highway" and rng.random() < 0.4
    return Street(
        weather=pick_by_share(rng, WEATHER),
        scene=scene,
        timeofday=pick_by_share(rng, TIMES_OF_DAY),
        crowded=scene != "residential" and rng.random() < CROWDED_SHARE,
        lanes=lanes,
        crossing=rng.uniform(8, 13) if has_crossing else None,
        camera_x=lanes[count // 2] + rng.uniform(-1.0, 0.4),
        vanishing_point=(WIDTH / 2 + rng.uniform(-45, 45), rng.uniform(140, 165)),
    )
