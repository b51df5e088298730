"""Recognising an image again, under any name, and frames that nearly repeat it."""

import hashlib
from pathlib import Path

import numpy as np

from aldet.datasets.pixels import thumbnail
from aldet.labelling.pool import Skip

SIDE = 32
FLAT = 2  # grey levels: an image with less variation than this is compared as if it had it


def signature(path: Path) -> bytes:
    return thumbnail(path, SIDE).tobytes()


class Lookalikes:
    """Two images are near if their thumbnails differ by little against their own contrast."""

    def __init__(self, near: float) -> None:
        self.near = near
        self._known: list[tuple[str, str]] = []  # each image's name, and why it is known
        self._vectors = np.zeros((64, SIDE * SIDE), np.float32)
        self._squares = np.zeros(64)
        self._exact: dict[bytes, int] = {}
        self._signatures: dict[bytes, bytes] = {}

    def signature(self, path: Path) -> bytes:
        """Copies of one file are decoded once."""
        digest = hashlib.sha256(path.read_bytes()).digest()
        if digest not in self._signatures:
            self._signatures[digest] = signature(path)
        return self._signatures[digest]

    def add(self, mark: bytes, name: str, reason: str) -> None:
        row = len(self._known)
        if row == len(self._vectors):
            self._vectors = np.resize(self._vectors, (2 * row, SIDE * SIDE))
            self._squares = np.resize(self._squares, 2 * row)
        self._vectors[row] = vector = _centred(mark)
        self._squares[row] = vector @ vector
        self._exact.setdefault(mark, row)
        self._known.append((name, reason))

    def repeated(self, mark: bytes, image: str) -> Skip | None:
        if mark in self._exact:
            name, reason = self._known[self._exact[mark]]
            return Skip(image, reason, name)
        if not self._known or not self.near:
            return None
        vector, squares = _centred(mark), self._squares[: len(self._known)]
        own = float(vector @ vector)
        gaps = squares + own - 2 * (self._vectors[: len(squares)] @ vector)
        gaps /= np.maximum(squares, max(own, (FLAT * SIDE) ** 2))
        name, _ = self._known[int(gaps.argmin())]
        return Skip(image, "near-duplicate", name) if gaps.min() < self.near**2 else None


def _centred(mark: bytes) -> np.ndarray:
    """Without its mean, so that a change of exposure matters less."""
    levels = np.frombuffer(mark, np.uint8).astype(np.float32)
    centred: np.ndarray = levels - levels.mean()
    return centred
