"""Opening images. The one orientation rule: an image is as its EXIF tag says to show it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageOps

from aldet.records.errors import AldetError

Pixels = NDArray[np.uint8]  # (height, width, 3), RGB

# Pillow reports some kinds of damage as a SyntaxError or a ValueError.
UNREADABLE = (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError)
_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


def checked_size(path: Path) -> tuple[int, int]:
    """Width and height, after decoding to the last byte: a cut-off file has a sound header."""
    with Pillow.open(path) as image:
        size = image.size
        image.draft(None, (1, 1))  # a JPEG then decodes at an eighth of its size
        image.load()
        turned = image.getexif().get(_ORIENTATION) in _QUARTER_TURNS
        size = size if image.format in ("JPEG", "MPO") else image.size
    return (size[1], size[0]) if turned else size


def fitted_size(width: int, height: int, limit: list[int]) -> tuple[int, int]:
    """The largest size of the same shape within `limit`, a width and a height."""
    scale = min(limit[0] / width, limit[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def load(path: Path, limit: list[int]) -> Pixels:
    try:
        with Pillow.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            size = fitted_size(*image.size, limit)
            return np.array(_rgb(image).resize(size, Pillow.Resampling.BILINEAR))
    except UNREADABLE as error:
        raise AldetError(f"{path} cannot be read ({error}). Restore the image.") from error


def _rgb(image: Pillow.Image) -> Pillow.Image:
    if image.mode.startswith("I;16"):  # converting would clip at 255 instead of scaling
        image = Pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")
