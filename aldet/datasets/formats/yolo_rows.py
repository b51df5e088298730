"""One YOLO text file: a row for each object, in fractions of the image.

Ultralytics writes the class, then a box, a box with keypoints or a polygon, then for a detection
its confidence, and last its track id if it has one.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from aldet.datasets.parsing import read_lines
from aldet.datasets.raw import Corners, Notes, RawBox, RowLayout, bounds
from aldet.records.errors import AldetError

MAX_FRACTION = 1.5  # boxes may overhang their image, but beyond this the unit is wrong
SAMPLE = 2000  # rows, from which the layout is told
ROUNDING = 0.002  # of a fraction


@dataclass(frozen=True)
class RowFormat:
    names: Mapping[int, str]  # if empty, classes go by their numbers
    layout: RowLayout  # `pose` and `polygon` also allow plain boxes
    scored: bool = False
    keypoint_values: int = 0  # in a row of `pose`, if known


def number_rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    """Each row's line number and numbers."""
    for number, line in enumerate(read_lines(path), 1):
        if words := line.partition("#")[0].split():
            try:
                yield number, list(map(float, words))
            except ValueError:
                raise AldetError(
                    f"{path}, line {number}: give numbers with points, between spaces: class, x "
                    "and y of the centre, width, height."
                ) from None


def first_rows(files: Iterable[Path]) -> list[list[float]]:
    """A sample of the rows, without their classes."""
    rows = chain.from_iterable(map(number_rows, files))
    return [row[1:] for _, row in islice(rows, SAMPLE)]


def is_rotated_box(row: list[float]) -> bool:
    """Four corners whose diagonals cross at their middles."""
    if not 8 <= len(row) <= 10:
        return False
    a, b, c, d = np.reshape(row[:8], (4, 2))
    return bool(np.abs(a + c - b - d).max() < ROUNDING)


def read_rows(path: Path, form: RowFormat, notes: Notes) -> list[RawBox]:
    boxes = []
    for number, (index, *values) in number_rows(path):
        try:
            coordinates, score = split_score(values, form) if form.scored else (values, None)
            if form.scored and form.layout == "polygon" and len(coordinates) in (0, 2):
                notes.left_out["detections with an empty mask"] += 1
                continue
            if not (corners := row_corners(coordinates, form.layout)):
                raise ValueError(f"it has {len(values) + 1} numbers. {_expected(form)}")
            boxes.append(RawBox(_class(index, form), corners, score=score))
        except ValueError as error:
            raise AldetError(f"{path}, line {number}: {error}.") from None
    return boxes


def split_score(values: list[float], form: RowFormat) -> tuple[list[float], float]:
    """The coordinates and the confidence, from the numbers after the class."""
    if not values:
        raise ValueError(f"it has only a class. {_expected(form)}")
    if form.layout == "confidence-second":
        return values[1:], values[0]
    extra = len(values) - 4 - form.keypoint_values
    if form.layout != "pose" or len(values) <= 6:
        tracked = len(values) % 2 == 0
    elif not form.keypoint_values:
        tracked = values[-1] >= 1
    elif extra in (1, 2):
        tracked = extra == 2
    else:
        raise ValueError(f"its numbers do not fit kpt_shape. {_expected(form)}")
    if tracked and not values[-1].is_integer():
        raise ValueError(f"it has {len(values) + 1} numbers. {_expected(form)}")
    *coordinates, score = values[:-1] if tracked else values
    return coordinates, score


def row_corners(values: list[float], layout: RowLayout) -> Corners | None:
    """None if there are too many or too few values."""
    values = values[:4] if layout == "pose" else values
    if len(values) < 4 or len(values) % 2 or (len(values) > 4 and layout != "polygon"):
        return None
    if not all(abs(value) <= MAX_FRACTION for value in values):
        raise ValueError("coordinates must be fractions of the image. Divide pixels by its size")
    if len(values) > 4 or layout == "corners":
        return bounds(values[0::2], values[1::2])
    x, y, half_width, half_height = values[0], values[1], abs(values[2]) / 2, abs(values[3]) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def _class(index: float, form: RowFormat) -> str:
    if index.is_integer() and (index in form.names if form.names else index >= 0):
        return form.names.get(int(index), f"{index:.0f}")
    fault = f"the class {index:g} is not in the list of names, which counts from "
    fault += str(min(form.names, default=0))
    remedy = ". Give the detector's list with --detector-classes, or set --class-numbers"
    raise ValueError(fault + remedy if form.scored else fault)


def _expected(form: RowFormat) -> str:
    box = "Give class, x and y of the centre, width, height"
    if form.scored:
        return f"{box}, confidence (Ultralytics' save_conf=True); or name the layout with --rows"
    return f"{box}; or a polygon's points. Keypoints need kpt_shape in a data.yaml"
