"""Whether two pictures show one scene, judged by small grey thumbnails."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, spatial

from aldet.datasets.pixels import UNREADABLE, thumbnail
from aldet.records.boxes import Floats, Ints
from aldet.runtime.progress import track

Thumbnails = NDArray[np.uint8]  # (N, SIDE, SIDE)
Mask = NDArray[np.bool_]

SIDE = 48
AT_ONCE = 512  # pictures
FLAT = 3  # grey levels: weaker texture may be noise, and counts for less
SCENE = 0.3  # the agreement of texture from which neighbours by name show one scene
COPY = 0.5  # likewise for any two pictures, of which there are far more pairs
STILL = 0.85  # the share of unchanged pixels from which a camera stood still
STRANGERS = 20


def thumbnails(paths: list[Path]) -> Thumbnails:
    """An unreadable image is black here. Checking the images reports it."""
    found = np.zeros((len(paths), SIDE, SIDE), np.uint8)

    def read(index: int) -> None:
        with suppress(*UNREADABLE):
            found[index] = thumbnail(paths[index], SIDE)

    with ThreadPoolExecutor() as threads:
        list(track(threads.map(read, range(len(paths))), "comparing images", len(paths)))
    return found


def same_scene(pictures: Thumbnails, pairs: Ints) -> Mask:
    """For (P, 2) indices: whether the camera stood still or moved, or one is a turned copy."""

    def test(a: Thumbnails, b: Thumbnails) -> Mask:
        unchanged = (np.abs(a.astype(np.int16) - b) <= 2).mean(axis=(1, 2))
        first, second = _texture(a), _texture(b)
        shifted, by_chance = _best_shift(first, second)
        agreement = np.maximum(shifted, _best_turn(first, second))
        still: Mask = (unchanged >= STILL) & a.any(axis=(1, 2))
        return still | (agreement >= np.maximum(SCENE, 2 * by_chance))

    return _in_parts(test, pictures, pairs)


def copies(pictures: Thumbnails) -> Ints:
    """(P, 2) indices of pictures that repeat each other: saved again, resized, lit or turned."""
    parts = np.array_split(pictures, len(pictures) // AT_ONCE + 1)
    outlines, first, kind = np.unique(
        np.concatenate([_outline(part) for part in parts]),
        axis=0,
        return_index=True,
        return_inverse=True,
    )
    _, nearest = spatial.KDTree(outlines).query(
        outlines, [2, 3, 4], eps=1, distance_upper_bound=0.1
    )
    row, column = np.nonzero(nearest < len(outlines))
    other: Ints = nearest[row, column]
    near: Ints = np.column_stack([first[row], first[other]])
    equal: Ints = np.column_stack([first[kind], np.arange(len(pictures))])
    repeated: Mask = equal[:, 0] != equal[:, 1]
    pairs = np.concatenate([near, equal[repeated]])
    return pairs[_in_parts(_is_copy, pictures, pairs)]


def nearer_than_strangers(pictures: Thumbnails, pairs: Ints) -> Mask:
    """A weaker sign, for frames that lie far apart: no random picture is as near as the other."""
    coarse = pictures.reshape(-1, 8, SIDE // 8, 8, SIDE // 8).mean(axis=(2, 4), dtype=np.float32)
    own, other = pairs.T
    reach = np.maximum(other - own, min(3, len(pictures) // 10))  # next in order is no stranger

    def distance(others: Ints) -> Floats:
        gaps: Floats = np.abs(coarse[own] - coarse[others]).sum(axis=(1, 2))
        return gaps

    rng, gap, nearer = np.random.default_rng(0), distance(other), np.ones(len(pairs), bool)
    for _ in range(STRANGERS):
        strangers = rng.integers(len(pictures), size=len(pairs))
        nearer &= (gap < distance(strangers)) | (np.abs(strangers - own) <= reach)
    return nearer


def _in_parts(
    test: Callable[[Thumbnails, Thumbnails], Mask], pictures: Thumbnails, pairs: Ints
) -> Mask:
    parts = np.array_split(pairs, len(pairs) // AT_ONCE + 1)
    with ThreadPoolExecutor() as threads:
        return np.concatenate(list(threads.map(lambda part: test(*pictures[part.T]), parts)))


def _is_copy(a: Thumbnails, b: Thumbnails) -> Mask:
    return _best_turn(_texture(a), _texture(b)) >= COPY


def _texture(pictures: Thumbnails) -> Floats:
    """Fine detail, of equal strength wherever there is any. Sky above road then proves nothing."""
    levels = pictures.astype(np.float32)
    detail = levels - ndimage.uniform_filter(levels, (1, 5, 5))
    power = ndimage.uniform_filter(detail**2, (1, 7, 7))
    texture: Floats = detail / np.sqrt(power + FLAT**2)
    return texture


def _best_shift(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """(P,): the mean product of two textures, at the shift that makes it largest.

    Also the same with one turned upside down: simple patterns agree that much by chance.
    """
    first, second = fft.rfft2(a) / SIDE**2, fft.rfft2(b)
    upright, turned = fft.irfft2(first * second.conj()), fft.irfft2(first * second)
    return upright.max(axis=(1, 2)), np.abs(turned).max(axis=(1, 2))


def _best_turn(a: Floats, b: Floats) -> Floats:
    """(P,): likewise over all quarter turns and mirror images."""
    turns = [np.rot90(side, k, (1, 2)) for side in (b, b[:, ::-1]) for k in range(4)]
    best: Floats = np.max([np.einsum("pij,pij->p", a, turn) for turn in turns], axis=0) / SIDE**2
    return best


def _outline(pictures: Thumbnails) -> Floats:
    """(N, 20): the strengths of the coarsest waves, which no turn, mirror or lighting changes."""
    waves = np.abs(fft.dctn(pictures.astype(np.float32), axes=(1, 2), norm="ortho")[:, :6, :6])
    rows, columns = np.triu_indices(6)
    strengths = (waves + waves.transpose(0, 2, 1))[:, rows[1:], columns[1:]]
    outline: Floats = strengths / (np.linalg.norm(strengths, axis=1, keepdims=True) + 1)
    return outline
