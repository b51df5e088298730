"""A training image as a foreign trainer takes it."""

from dataclasses import dataclass

import numpy as np

from aldet.datasets.pixels import Pixels
from aldet.records.boxes import Bools, Floats, Ints
from aldet.training.job import TrainingJob

GREY = 114


@dataclass(frozen=True)
class Example:
    pixels: Pixels
    boxes: Floats  # (N, 4): centre and size, as shares of the image's width and height
    rows: Ints  # (N,): of the class head


def example(job: TrainingJob, index: int, pixels: Pixels, row_classes: list[int]) -> Example:
    """From the resized pixels of the job's image. Each class is taught to its first row."""
    image, (corners, classes) = job.images.images[index], job.labels.targets(index)
    size = [image.width, image.height] * 2
    corners = (corners / size).clip(0, 1)
    boxes = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    # These losses know no ignore regions. Painted over, a crowd is not learnt as background.
    hidden = _covered(job.labels.ignored(index) / size, pixels) & ~_covered(corners, pixels)
    pixels[hidden] = GREY
    return Example(pixels, boxes, np.array([row_classes.index(c) for c in classes], np.int64))


def _covered(corners: Floats, pixels: Pixels) -> Bools:
    """(height, width): whether a pixel lies in one of (N, 4) boxes, given as shares."""
    height, width, _ = pixels.shape
    mask = np.zeros((height, width), bool)
    for x1, y1, x2, y2 in (corners.clip(0, 1) * [width, height, width, height]).round().astype(int):
        mask[y1:y2, x1:x2] = True
    return mask
