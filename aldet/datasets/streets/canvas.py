"""A picture being painted, and a pen that draws lit shapes inside one rectangle of it."""

from collections.abc import Iterable
from dataclasses import dataclass

from PIL import Image, ImageDraw

from aldet.datasets.streets.light import Colour, Light
from aldet.datasets.streets.street import HEIGHT, WIDTH, Point, Rect, Street

# Pillow draws no smooth edges, so paint large and shrink.
OVERSAMPLING = 2
# Brightest in the middle and zero from the inscribed circle outwards.
HALO = Image.radial_gradient("L").resize((64, 64)).point(lambda r: 170 * max(0, 1 - r / 180) ** 2)


class Canvas:
    """Takes positions in the finished frame's pixels, and colours as the camera sees them."""

    def __init__(self, street: Street, light: Light) -> None:
        self.street = street
        self.light = light
        self._image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), light.horizon)
        self._draw = ImageDraw.Draw(self._image)

    def polygon(self, points: Iterable[Point], colour: Colour) -> None:
        self._draw.polygon([(u * OVERSAMPLING, v * OVERSAMPLING) for u, v in points], colour)

    def rectangle(self, rect: Rect, colour: Colour) -> None:
        self._draw.rectangle([edge * OVERSAMPLING for edge in rect], colour)

    def ellipse(self, rect: Rect, colour: Colour) -> None:
        self._draw.ellipse([edge * OVERSAMPLING for edge in rect], colour)

    def halo(self, centre: Point, radius: float, colour: Colour) -> None:
        size = max(1, int(2 * radius * OVERSAMPLING))
        left, top = (int((middle - radius) * OVERSAMPLING) for middle in centre)
        self._image.paste(colour, (left, top), HALO.resize((size, size), Image.Resampling.NEAREST))

    def pen(self, x: float, y: float, z: float, width: float, height: float) -> Pen:
        """A pen for the upright rectangle whose base is centred on (x, y, z), in metres."""
        return Pen(self, self.street.upright(x, y, z, width, height), z)

    def finish(self) -> Image.Image:
        return self._image.reduce(OVERSAMPLING)


@dataclass(frozen=True)
class Pen:
    """Takes positions from (0, 0), the top left of `frame`, to (1, 1), and daylight colours."""

    canvas: Canvas
    frame: Rect
    z: float

    def box(self, rect: Rect, colour: Colour) -> None:
        self.canvas.rectangle(self._place(rect), self._lit(colour))

    def pair(self, rect: Rect, colour: Colour) -> None:
        """A box and its mirror image."""
        left, top, right, bottom = rect
        self.box(rect, colour)
        self.box((1 - right, top, 1 - left, bottom), colour)

    def oval(self, rect: Rect, colour: Colour) -> None:
        self.canvas.ellipse(self._place(rect), self._lit(colour))

    def shape(self, points: Iterable[Point], colour: Colour) -> None:
        self.canvas.polygon((self._at(u, v) for u, v in points), self._lit(colour))

    def symmetric(self, left_half: list[Point], colour: Colour) -> None:
        """A shape given by its left outline, from top to bottom."""
        self.shape(left_half + [(1 - u, v) for u, v in reversed(left_half)], colour)

    def lamp(self, rect: Rect, colour: Colour, glare: float = 1.6) -> None:
        """An oval that shines; after dark its halo reaches `glare` times its width."""
        left, top, right, bottom = self._place(rect)
        seen = self.canvas.light.emitted(colour, self.z / 2)  # lamps carry further through fog
        if self.canvas.light.lamps_on:
            self.canvas.halo(((left + right) / 2, (top + bottom) / 2), glare * (right - left), seen)
        self.canvas.ellipse((left, top, right, bottom), seen)

    def _at(self, u: float, v: float) -> Point:
        left, top, right, bottom = self.frame
        return left + u * (right - left), top + v * (bottom - top)

    def _place(self, rect: Rect) -> Rect:
        return (*self._at(rect[0], rect[1]), *self._at(rect[2], rect[3]))

    def _lit(self, colour: Colour) -> Colour:
        return self.canvas.light.reflected(colour, self.z)
