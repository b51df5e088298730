"""How large a data set's objects are, and so how far its images may be shrunk."""

from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Floats, Ints, area
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.records.labels import Labels

COMFORTABLE = 16  # pixels that the smaller quarter of the boxes should reach, for a stride of 8
LEARNABLE = 8  # that the median box is given, even at a size that is slow
TOO_SMALL = 5  # below which no detector here learns it


def has_gpu() -> bool:
    import torch  # slow to import

    return torch.cuda.is_available()


@dataclass(frozen=True)
class DataProfile:
    """All that a detector sizes itself by. It is made from training images alone."""

    sizes: Floats  # (M, 2): each image's width and height
    sides: Floats  # (N,): the root of each box's area, in its image's pixels
    image: Ints  # (N,): each box's image
    most_images: int  # that will be trained on
    gpu: bool

    @classmethod
    def of(cls, sizes: list[tuple[int, int]], labels: Labels, most_images: int) -> DataProfile:
        sides, image = np.sqrt(area(labels.boxes[labels.counted])), labels.image[labels.counted]
        return cls(np.array(sizes, float), sides, image, most_images, has_gpu())

    @property
    def shape(self) -> Floats:
        """(2,): the typical width and height, the longer being 1."""
        shape: Floats = np.median(self.sizes / self.sizes.max(axis=1, keepdims=True), axis=0)
        return shape / shape.max()

    @property
    def relative_sides(self) -> Floats:
        """(N,): each box's side, were its image fitted to `shape`."""
        scales = (self.shape / self.sizes).min(axis=1)
        return self.sides * scales[self.image] if len(self.sides) else np.array([0.2])

    @property
    def crowd(self) -> int:
        """The boxes in a crowded image."""
        return int(np.quantile(np.bincount(self.image, minlength=len(self.sizes)), 0.95))

    def long_side(self, usual: tuple[int, int], most: int, wanted: float = COMFORTABLE) -> float:
        """Within `usual`, unless the objects would vanish there: then up to `most`."""
        small, median = np.quantile(self.relative_sides, [0.25, 0.5])
        native = float(np.median(self.sizes.max(axis=1)))
        needed = min(LEARNABLE / median, native)
        if needed > most:
            raise AldetError(
                f"The objects are about {median * native:.0f} pixels wide in images of "
                f"{native:,.0f}. At {most:,} pixels, the most that is chosen for this machine, "
                f"they would shrink to {median * most:.1f}. Cut the images into tiles of at most "
                f"{native * most / needed:,.0f} pixels."
            )
        return float(max(np.clip(wanted / small, *usual), needed))

    def image_size(self, long_side: float, multiple: int) -> list[int]:
        size = np.maximum((self.shape * long_side / multiple).round() * multiple, 32)
        return [int(side) for side in size]


def refuse_shrunk(
    images: ImageSet, labels: Labels, image_size: list[int], stretch: bool = True
) -> None:
    """Training on objects that have been shrunk away would give a useless model without a word."""
    if not labels.counted.any():
        return
    sizes = np.array([(image.width, image.height) for image in images.images])
    scales = np.sqrt(np.prod(image_size) / sizes.prod(axis=1))  # the most that any fitting gives
    if not stretch:
        scales = (image_size / sizes).min(axis=1)
    sides = np.sqrt(area(labels.boxes[labels.counted]))
    native, shrunk = np.median(sides), np.median(sides * scales[labels.image[labels.counted]])
    if shrunk < min(TOO_SMALL, 0.75 * native):
        width, height = (
            round(side * min(LEARNABLE, float(native)) / shrunk) for side in image_size
        )
        raise AldetError(
            f"model.image_size {image_size} shrinks the typical object from {native:.0f} to "
            f"{shrunk:.1f} pixels, too few to learn from. Raise it to [{width}, {height}], or cut "
            "the images into tiles."
        )


def most_detections(labels: Labels, usual: int) -> int:
    """The limit for one image: the family's usual one, unless the labelled images exceed it."""
    crowd = int(np.bincount(labels.image[labels.counted]).max(initial=0))
    return usual if crowd <= usual else 2 * crowd
