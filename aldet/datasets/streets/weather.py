"""What lies between the street and the picture: rain, snow and the sensor's noise."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw

from aldet.datasets.streets.street import HEIGHT, WIDTH, Street

# Half the range of the noise, in grey levels. A sensor turns its gain up in the dark.
NOISE = {"dawn/dusk": 3, "night": 11}


def add_precipitation(image: Image.Image, street: Street, rng: Generator) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    opacity = 0.45 if street.timeofday == "night" else 1.0
    if street.weather == "rainy":
        wind = rng.uniform(-0.35, 0.35)
        for u, v, length in rng.uniform((0, -10, 6), (WIDTH, HEIGHT, 16), (260, 3)).tolist():
            draw.line((u, v, u + wind * length, v + length), (220, 228, 240, int(90 * opacity)))
    elif street.weather == "snowy":
        for u, v, size in rng.uniform((0, 0, 1), (WIDTH, HEIGHT, 3), (260, 3)).tolist():
            draw.ellipse((u, v, u + size, v + size), (255, 255, 255, int(210 * opacity)))


def add_sensor_noise(image: Image.Image, street: Street, rng: Generator) -> Image.Image:
    if street.timeofday not in NOISE:
        return image
    reach = NOISE[street.timeofday]
    grain = rng.integers(0, 2 * reach + 1, (HEIGHT, WIDTH), dtype=np.uint16).astype(np.uint8)
    return ImageChops.add(image, Image.fromarray(grain).convert("RGB"), offset=-reach)
