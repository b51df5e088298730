"""Recognising an image again: by its bytes, by its pixels, or as a labelling tool saved it anew."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from aldet.datasets import pixels
from aldet.datasets.depth import deep_values, is_deep
from aldet.datasets.locate import ROBOFLOW, folded, stem, without_upload_prefix
from aldet.records.images import Scale
from aldet.round.lookalikes import Lookalikes, signature

JPEG = {".jpg", ".jpeg", ".jfif"}
CLOSE = 0.2  # the thumbnails of one picture in two formats or sizes are closer than this
# Compression changes the mean of PATCH x PATCH pixels by less than this, in Y, Cb and Cr.
PATCH, COMPRESSION_ERROR = 4, (12, 24, 24)


@dataclass(frozen=True)
class Seen:
    """An image that others are compared with."""

    name: str
    signature: bytes
    digest: str  # of its bytes; empty if they are lost
    path: Path | None  # None if its file is gone, or it is a frame of a video
    reason: str = ""  # why a copy of it is skipped
    batch: str = ""  # the one that handed it out
    scale: Scale | None = None  # its own, if it has over 8 bits

    @cached_property
    def pixel_digest(self) -> bytes | None:
        return _pixel_digest(self.path) if self.path else None

    @property
    def full_name(self) -> str:
        return f"{self.batch}/{self.name}" if self.batch else self.name

    @property
    def is_jpeg(self) -> bool:
        return bool(self.path and self.path.suffix.lower() in JPEG)


def look_at(path: Path, name: str, reason: str = "") -> Seen:
    """Raises one of `UNREADABLE`."""
    record = pixels.image_record(name, path.parent, path.name, (0, 0))  # its size is not needed
    return Seen(name, signature(path), record.digest, path, reason, scale=record.scale)


class Known:
    """The images that must not be bought again. Of several copies, the first added answers."""

    def __init__(self) -> None:
        self.images: list[Seen] = []
        self.by_digest: dict[str, Seen] = {}
        self.lookalikes = Lookalikes()
        self._by_signature: dict[bytes, list[Seen]] = defaultdict(list)
        self._by_name: dict[str, list[Seen]] = defaultdict(list)
        self._jpeg_or_not: set[bool] = set()

    def add(self, image: Seen) -> None:
        self.images.append(image)
        self.by_digest.setdefault(image.digest, image)
        self.lookalikes.add(image.signature)
        self._by_signature[image.signature].append(image)
        self._by_name[name_before_upload(image.name)].append(image)
        self._jpeg_or_not.add(image.is_jpeg)

    def namesakes(self, name: str) -> list[Seen]:
        return self._by_name.get(name_before_upload(name), [])

    def original_of(self, image: Seen) -> Seen | None:
        """The image with the same bytes or pixels. Only those that may have them are decoded."""
        if image.digest in self.by_digest:
            return self.by_digest[image.digest]
        suspects = self._by_signature.get(image.signature, [])
        if self._jpeg_or_not - {image.is_jpeg}:  # a JPEG's thumbnail is made by a shorter way
            close = [self.images[row] for row in self.lookalikes.within(image.signature, CLOSE)]
            suspects = suspects + [each for each in close if each.is_jpeg != image.is_jpeg]
        for other in suspects:
            # Of an old batch without its images, only the names and the signatures are left.
            by_record = not other.digest and other.name == image.name
            if by_record or (image.path and other.pixel_digest == image.pixel_digest):
                return other
        return None

    def saved_anew(self, image: Seen) -> Seen | None:
        """The image of the same name that differs from this one only by size or compression.

        Under another name, that could as well be a fixed camera's next frame.
        """
        if not (namesakes := self.namesakes(image.name)):
            return None
        alike = Lookalikes()
        for other in namesakes:
            alike.add(other.signature)
        for other in (namesakes[row] for row in alike.within(image.signature, CLOSE)):
            if image.path and other.path and same_but_for_saving(image.path, other.path):
                return other
        return None


def name_before_upload(name: str) -> str:
    """Label Studio makes `a b.jpg` into `0a1b2c3d-a_b.jpg`, and Roboflow `a-b_jpg.rf.HASH.jpg`."""
    bare = without_upload_prefix(ROBOFLOW.sub("", folded(stem(name))))
    return re.sub(r"[\W_]", "", bare)


def same_but_for_saving(a: Path, b: Path) -> bool:
    """Whether no patch differs by more than compression explains, at the smaller one's size."""
    sizes = [pixels.checked_size(path, decode=False) for path in (a, b)]
    if sizes[0] == sizes[1] and _compression(a) == _compression(b):
        return False  # as two frames of one camera are, so the least difference may be an object
    patches = []
    for path, size in zip((a, b), sizes, strict=True):
        picture = Image.fromarray(pixels.load(path, list(size))).resize(min(sizes))
        patches.append(np.asarray(picture.convert("YCbCr").reduce(PATCH), np.int16))
    return bool((np.abs(patches[0] - patches[1]) <= COMPRESSION_ERROR).all())


def _compression(path: Path) -> object:
    """A JPEG's quantisation tables, or else whether the format may lose anything."""
    with Image.open(path) as image:
        return getattr(image, "quantization", image.format == "WEBP")


def _pixel_digest(path: Path) -> bytes:
    with path.open("rb") as file, Image.open(file) as image:
        if is_deep(image):
            values = deep_values(image, file)
        else:
            ImageOps.exif_transpose(image, in_place=True)
            values = np.asarray(image.convert("RGBA"))
    return hashlib.sha256(repr(values.shape).encode() + values.tobytes()).digest()
