"""Opening images. The one orientation rule: an image is as its EXIF tag says to show it."""

import hashlib
import io
import warnings
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageFile, ImageOps

from aldet.datasets.depth import deep_values, is_deep, scale_of, to_8_bits
from aldet.records.errors import AldetError
from aldet.records.images import Image, Scale

Pixels = NDArray[np.uint8]  # (height, width, 3), RGB

# Pillow reports some kinds of damage as a SyntaxError or a ValueError.
UNREADABLE = (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError)
MAX_PIXELS = 150_000_000
warnings.simplefilter("ignore", Pillow.DecompressionBombWarning)  # it comes below our limit
_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


def file_digest(path: Path) -> str:
    return _digest(path.read_bytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _open(file: Path | IO[bytes]) -> ImageFile.ImageFile:
    image = Pillow.open(file)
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


def image_record(name: str, root: Path, file: str, size: tuple[int, int]) -> Image:
    """A deep image gets its own scale: pass a data set's records through `depth.on_one_scale`."""
    content = io.BytesIO((root / file).read_bytes())
    with _open(content) as image:
        scale = scale_of(deep_values(image, content)) if is_deep(image) else None
        return Image(name, file, *size, _digest(content.getvalue()), scale)


def thumbnail(path: Path, side: int, scale: Scale | None = None) -> Pixels:
    """(side, side) grey levels, whatever the image's shape."""
    with path.open("rb") as file:
        grey = _rgb(file, scale, at_least=2 * side).convert("L")
    return np.array(grey.resize((side, side), Pillow.Resampling.BILINEAR))


def fitted_size(width: int, height: int, limit: list[int]) -> tuple[int, int]:
    """The largest size of the same shape within `limit`, a width and a height."""
    scale = min(limit[0] / width, limit[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def load_image(root: Path, image: Image, limit: list[int], stretch: bool = False) -> Pixels:
    """A listed image on its data set's scale, from the very bytes that were listed."""
    path = root / image.file
    content = image.read(root)
    if _digest(content) != image.digest:
        raise AldetError(f"{path} has changed since it was listed. Run the same command again.")
    return _resized(_rgb(io.BytesIO(content), image.scale), limit, stretch)


def load(path: Path, limit: list[int], scale: Scale | None = None) -> Pixels:
    """A file that has no record, to be shown. Whatever computes a result uses `load_image`."""
    try:
        with path.open("rb") as file:
            return _resized(_rgb(file, scale), limit)
    except UNREADABLE as error:
        raise AldetError(f"{path} cannot be read ({error}). Restore the image.") from error


def _resized(image: Pillow.Image, limit: list[int], stretch: bool = False) -> Pixels:
    size = (limit[0], limit[1]) if stretch else fitted_size(*image.size, limit)
    return np.array(image.resize(size, Pillow.Resampling.BILINEAR))


def _rgb(file: IO[bytes], scale: Scale | None, at_least: int | None = None) -> Pillow.Image:
    """Upright. Given `at_least`, a JPEG may decode at a fraction of its size, down to that side."""
    image = _open(file)
    if is_deep(image):
        shown = to_8_bits(deep_values(image, file), scale)
        if image.mode == "RGBA":
            shown.putalpha(image.getchannel("A"))
    else:
        if at_least:
            image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        shown = image
    if shown.has_transparency_data:  # what lies under clear pixels is arbitrary, and never seen
        white = Pillow.new("RGBA", shown.size, "white")
        shown = Pillow.alpha_composite(white, shown.convert("RGBA"))
    return shown.convert("RGB")
