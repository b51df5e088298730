"""How the hour and the weather change a colour on its way to the camera."""

import math
from dataclasses import dataclass

from numpy.random import Generator

from aldet.datasets.streets.street import Street

Colour = tuple[int, int, int]

# The sky's colour overhead and at the horizon.
OPEN_SKY: dict[str, tuple[Colour, Colour]] = {
    "daytime": ((74, 150, 226), (204, 230, 246)),
    "dawn/dusk": ((84, 92, 164), (255, 186, 128)),
    "night": ((6, 9, 28), (30, 36, 66)),
}
GREY_SKY: dict[str, tuple[Colour, Colour]] = {
    "daytime": ((146, 157, 173), (208, 213, 219)),
    "dawn/dusk": ((104, 100, 128), (198, 172, 160)),
    "night": ((13, 15, 25), (42, 44, 58)),
}
SUNLIGHT = {"daytime": (1.0, 1.0, 1.0), "dawn/dusk": (0.88, 0.72, 0.7), "night": (0.36, 0.38, 0.5)}
BRIGHTNESS = {"overcast": 0.9, "rainy": 0.78, "foggy": 0.9}
VISIBILITY = {"overcast": 170.0, "rainy": 75.0, "snowy": 70.0, "foggy": 16.0}


def mix(start: Colour, end: Colour, share: float) -> Colour:
    return (
        int(start[0] + (end[0] - start[0]) * share),
        int(start[1] + (end[1] - start[1]) * share),
        int(start[2] + (end[2] - start[2]) * share),
    )


def darken(colour: Colour, share: float) -> Colour:
    return mix(colour, (0, 0, 0), share)


@dataclass(frozen=True)
class Light:
    zenith: Colour
    horizon: Colour
    gain: tuple[float, ...]  # (3,) share of each channel that a surface returns
    visibility: float  # metres over which contrast falls to 1/e
    lamps_on: bool

    def emitted(self, colour: Colour, z: float) -> Colour:
        """A lamp seen from `z` metres, faded into the horizon by Koschmieder's law."""
        return mix(self.horizon, colour, math.exp(-z / self.visibility))

    def reflected(self, colour: Colour, z: float) -> Colour:
        """A surface seen from `z` metres: unlike a lamp, it dims with the daylight."""
        red, green, blue = self.gain
        return self.emitted(
            (int(colour[0] * red), int(colour[1] * green), int(colour[2] * blue)), z
        )


def sample_light(street: Street, rng: Generator) -> Light:
    skies = OPEN_SKY if street.weather in ("clear", "partly cloudy") else GREY_SKY
    zenith, horizon = skies[street.timeofday]
    exposure = BRIGHTNESS.get(street.weather, 1.0) * rng.uniform(0.92, 1.0)
    return Light(
        zenith=mix(zenith, horizon, 0.85) if street.weather == "foggy" else zenith,
        horizon=horizon,
        gain=tuple(exposure * channel for channel in SUNLIGHT[street.timeofday]),
        visibility=VISIBILITY.get(street.weather, 240.0) * rng.uniform(0.8, 1.25),
        lamps_on=street.timeofday != "daytime",
    )
