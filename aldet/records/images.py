"""An image without its labels: all that scoring and selection ever see of the pool."""

from dataclasses import dataclass
from pathlib import Path

Scale = tuple[float, float]  # the values that are black and white in an image of over 8 bits


@dataclass(frozen=True)
class Image:
    id: str
    file: str  # relative to the data folder
    width: int
    height: int
    digest: str  # of the file's bytes, so that a changed image reruns what used it
    scale: Scale | None = None  # one for all of a data set's deep images; None is an image's own

    @property
    def identity(self) -> str:
        """What the image shows, wherever it lies."""
        return f"{self.digest}_{self.scale[0]}_{self.scale[1]}" if self.scale else self.digest

    def read(self, root: Path) -> bytes:
        """The bytes of its file. A frame of a video has none, and makes them."""
        return (root / self.file).read_bytes()


@dataclass(frozen=True)
class Manifest:
    """The images of each split."""

    classes: list[str]
    generated: bool
    pool: list[Image]
    val: list[Image]
    test: list[Image]
    unlabelled: list[str]  # files of a split that has no public labels; no stage reads them


@dataclass(frozen=True)
class Split:
    """One split by itself, so that a changed image reruns only the stages that see it."""

    classes: list[str]
    images: list[Image]


@dataclass(frozen=True)
class ImageSet:
    """Images and the folder they lie in."""

    root: Path
    images: list[Image]

    def __len__(self) -> int:
        return len(self.images)

    @property
    def ids(self) -> list[str]:
        return [image.id for image in self.images]

    @property
    def identity(self) -> str:
        """What the images show, in order, wherever they lie."""
        return " ".join(image.identity for image in self.images)

    def only(self, ids: list[str]) -> ImageSet:
        by_id = {image.id: image for image in self.images}
        return ImageSet(self.root, [by_id[name] for name in ids])

    def without(self, ids: list[str]) -> ImageSet:
        gone = set(ids)
        return ImageSet(self.root, [image for image in self.images if image.id not in gone])
