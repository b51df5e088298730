"""Opening images. The one orientation rule: an image is as its EXIF tag says to show it."""

import hashlib
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageOps

from aldet.records.errors import AldetError

Pixels = NDArray[np.uint8]  # (height, width, 3), RGB

# Pillow reports some kinds of damage as a SyntaxError or a ValueError.
UNREADABLE = (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError)
MAX_PIXELS = 150_000_000
warnings.simplefilter("ignore", Pillow.DecompressionBombWarning)  # it comes below our limit
_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _open(path: Path) -> Pillow.Image:
    image = Pillow.open(path)
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise ValueError(f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels")
    return image


def checked_size(path: Path, decode: bool = True) -> tuple[int, int]:
    """Width and height. Only decoding finds a cut-off file, since its header is sound."""
    with _open(path) as image:
        width, height = image.size
        # Pillow turns a TIFF by itself.
        turned = image.format != "TIFF" and image.getexif().get(_ORIENTATION) in _QUARTER_TURNS
        if decode:
            image.draft(None, (1, 1))  # a JPEG then decodes at an eighth of its size
            image.load()
    return (height, width) if turned else (width, height)


def thumbnail(path: Path, side: int) -> Pixels:
    """(side, side) grey levels, whatever the image's shape."""
    with _open(path) as image:
        image.draft(None, (2 * side, 2 * side))
        ImageOps.exif_transpose(image, in_place=True)
        return np.array(_rgb(image).convert("L").resize((side, side), Pillow.Resampling.BILINEAR))


def fitted_size(width: int, height: int, limit: list[int]) -> tuple[int, int]:
    """The largest size of the same shape within `limit`, a width and a height."""
    scale = min(limit[0] / width, limit[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def load(path: Path, limit: list[int], stretch: bool = False) -> Pixels:
    try:
        with _open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            size = (limit[0], limit[1]) if stretch else fitted_size(*image.size, limit)
            return np.array(_rgb(image).resize(size, Pillow.Resampling.BILINEAR))
    except UNREADABLE as error:
        raise AldetError(f"{path} cannot be read ({error}). Restore the image.") from error


def _rgb(image: Pillow.Image) -> Pillow.Image:
    if image.mode[0] in "IF":  # converting would clip at 255
        # Sensors put 10 to 14 bits in such files, so the range is the least that holds the image.
        levels = np.nan_to_num(np.asarray(image, np.float32)).clip(min=0)
        top = float(levels.max())
        white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if top < 2**bits), top)
        image = Pillow.fromarray((levels * (255 / white)).round().clip(max=255).astype(np.uint8))
    if image.has_transparency_data:  # what lies under clear pixels is arbitrary, and never seen
        image = Pillow.alpha_composite(
            Pillow.new("RGBA", image.size, "white"), image.convert("RGBA")
        )
    return image.convert("RGB")
