"""One YOLO text file: a row for each box or polygon, in fractions of the image."""

from pathlib import Path

from aldet.datasets.parsing import read_lines
from aldet.datasets.raw import RawBox, bounds
from aldet.records.errors import AldetError

MAX_FRACTION = 1.5  # boxes may overhang their image, but beyond this the unit is wrong


def read_rows(path: Path, names: dict[str, str], scored: bool, keypoints: bool) -> list[RawBox]:
    """`scored` rows end in a confidence. Without `names`, classes go by their numbers."""
    boxes = []
    for number, line in enumerate(read_lines(path), 1):
        if words := line.partition("#")[0].split():
            try:
                boxes.append(_row(words, names, scored, keypoints))
            except ValueError as error:
                raise AldetError(f"{path}, line {number}: {error}.") from None
    return boxes


def _row(words: list[str], names: dict[str, str], scored: bool, keypoints: bool) -> RawBox:
    form = "class, x and y of the centre, width, height" + ", confidence" * scored
    try:
        index, *values = map(float, words)
    except ValueError:
        raise ValueError(f"give numbers with points, between spaces: {form}") from None
    score = values.pop() if scored and values else None
    values = values[:4] if keypoints else values
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(words)} numbers. Give {form}; or a polygon's points")
    if not all(abs(value) <= MAX_FRACTION for value in values):
        raise ValueError("coordinates must be fractions of the image. Divide pixels by its size")
    key = f"{index:.0f}"
    if not index.is_integer() or index < 0 or (names and key not in names):
        raise ValueError(f"the class {words[0]} is not in the list of names, which counts from 0")
    if len(values) == 4:
        x, y, width, height = values
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    else:
        corners = bounds(values[0::2], values[1::2])
    return RawBox(names.get(key, key), corners, score=score)
