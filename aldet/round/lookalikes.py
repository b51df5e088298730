"""Which images look alike. That never makes them copies: a thumbnail hides small objects."""

from pathlib import Path

import numpy as np
from PIL import Image

from aldet.datasets.pixels import thumbnail
from aldet.records.boxes import Floats

SIDE = 32
FLAT = 2  # grey levels: an image with less variation than this is compared as if it had it


def signature(path: Path) -> bytes:
    return thumbnail(path, SIDE).tobytes()


def picture_signature(picture: Image.Image) -> bytes:
    """Of a picture that has no file. It is close to the signature that its file would have."""
    return picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes()


class Lookalikes:
    """Two images are near if their thumbnails differ by little against their own contrast."""

    def __init__(self) -> None:
        self._count = 0
        self._vectors = np.zeros((64, SIDE * SIDE), np.float32)
        self._squares = np.zeros(64)

    def add(self, mark: bytes) -> None:
        row = self._count
        if row == len(self._vectors):
            self._vectors = np.resize(self._vectors, (2 * row, SIDE * SIDE))
            self._squares = np.resize(self._squares, 2 * row)
        self._vectors[row] = vector = _centred(mark)
        self._squares[row] = vector @ vector
        self._count += 1

    def within(self, mark: bytes, near: float) -> list[int]:
        """The images that are closer than `near`, by the order in which they were added."""
        if not near:
            return []
        vector, squares = _centred(mark), self._squares[: self._count]
        own = float(vector @ vector)
        gaps = squares + own - 2 * (self._vectors[: self._count] @ vector)
        gaps /= np.maximum(squares, max(own, (FLAT * SIDE) ** 2))
        rows: list[int] = np.flatnonzero(gaps < near**2).tolist()
        return rows


def _centred(mark: bytes) -> Floats:
    """Without its mean, so that a change of exposure matters less."""
    levels = np.frombuffer(mark, np.uint8).astype(np.float32)
    centred: Floats = levels - levels.mean()
    return centred
