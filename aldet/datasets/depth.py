"""Deep images: those with more than 8 bits a channel, as integers or as floats."""

import sys
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageFile, ImageOps

from aldet.records.images import Image, Scale

# Floats usually end at 1, and sensors put 8 to 16 bits in a 16-bit file.
WHITES = [2**bits - 1 for bits in (1, 8, 10, 12, 14, 16)]
_BITS, _PLANAR, _NO_DATA = 258, 284, 42113  # TIFF tags
_NATIVE = "16L" if sys.byteorder == "little" else "16B"


def is_deep(image: ImageFile.ImageFile) -> bool:
    """From the header of an image that has not been decoded yet."""
    if image.mode[0] in "IF":
        return True
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return ";16" in str(image.tile[0].args)
    return image.format == "TIFF" and 16 in np.atleast_1d(image.getexif().get(_BITS, 8))


def deep_values(image: ImageFile.ImageFile, file: IO[bytes]) -> NDArray[np.float32]:
    """(height, width) or (height, width, 3), upright. Pixels without a value are NaN."""
    tags = image.getexif() if image.format == "TIFF" else Pillow.Exif()
    if image.mode[0] not in "IF":
        if tags.get(_PLANAR) == 2:
            raise ValueError("its 16-bit colours lie in separate planes; save them interleaved")
        return 256 * _upright(image)[..., :3] + _low_bytes(file)
    values = _upright(image)
    # Maps mark gaps with a number that they name, or with the largest float.
    gaps = (np.abs(values) > 1e30) | (values == float(tags.get(_NO_DATA, "nan")))
    return np.where(gaps, np.float32("nan"), values)


def scale_of(values: NDArray[np.float32]) -> Scale:
    """From 0, or a lower value if there is one, to the least usual white that holds them all."""
    low, top = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
    white = next((white for white in WHITES if top <= white), top)
    return low, float(white if 4 * top >= white else top)


def on_one_scale(*groups: list[Image]) -> list[list[Image]]:
    """The same groups of images, with every deep one on the scale that holds them all."""
    scales = [image.scale for group in groups for image in group if image.scale]
    if not scales:
        return list(groups)
    shared = min(black for black, _ in scales), max(white for _, white in scales)
    return [[replace(i, scale=shared) if i.scale else i for i in group] for group in groups]


def to_8_bits(values: NDArray[np.float32], scale: Scale | None) -> Pillow.Image:
    black, white = scale or scale_of(values)
    levels = (values - black) * (255 / (white - black or 1))
    return Pillow.fromarray(np.nan_to_num(levels).round().clip(0, 255).astype(np.uint8))


def _upright(image: Pillow.Image) -> NDArray[np.float32]:
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image, np.float32)


def _low_bytes(file: IO[bytes]) -> NDArray[np.float32]:
    """Pillow keeps a 16-bit colour's high byte. Told the other byte order, it keeps the low one."""
    image = Pillow.open(file)
    if image.tile[0].args == "LA;16B":  # grey and alpha, two bytes each
        image.tile = [tile._replace(args="RGBA") for tile in image.tile]
        return _upright(image)[..., [1, 1, 1]]
    image.tile = [tile._replace(args=_other_order(tile.args)) for tile in image.tile]
    return _upright(image)[..., :3]


def _other_order(arguments: Any) -> Any:
    """A decoder's arguments are a layout such as RGB;16B, or a tuple that starts with one."""
    if isinstance(arguments, tuple):
        return _other_order(arguments[0]), *arguments[1:]
    layout = arguments.replace("16N", _NATIVE)
    return layout[:-1] + ("B" if layout.endswith("L") else "L")
