"""Planting errors in good labels."""

from dataclasses import replace

import numpy as np

from aldet.audit.suspects import BADLY_PLACED, DOUBLED, KINDS, MISSING, WRONG_CLASS
from aldet.records.boxes import Bools, Floats, Ints, iou
from aldet.records.labels import Labels

SPOILT = 0.1  # of the images, with one error each
IOUS = {BADLY_PLACED: (0.3, 0.6), DOUBLED: (0.6, 0.95)}  # of the new box with the true one


def plant(
    labels: Labels, sizes: Floats, parts: list[list[int]], seed: int
) -> tuple[Labels, dict[int, str]]:
    """The spoilt labels, and each spoilt image's kind of error. `sizes` is (M, 2).

    Each part of the images gets its share, with the kinds in equal numbers. Any box may be hit,
    however small or hidden, but no crowd or difficult one.
    """
    rng, kinds = np.random.default_rng(seed), {}
    boxes, classes, rows = (
        labels.boxes.copy(),
        labels.classes.copy(),
        list(range(len(labels.image))),
    )
    twins = {}
    for part in parts:
        filled: Ints = np.intersect1d(part, labels.image[labels.counted])
        drawn = rng.permutation(filled)
        for number, image in enumerate(drawn[: round(SPOILT * len(part))].tolist(), seed):
            kinds[image] = kind = KINDS[number % len(KINDS)]
            hittable: Bools = (labels.image == image) & labels.counted
            row = int(rng.choice(np.flatnonzero(hittable)))
            if kind == MISSING:
                rows.remove(row)
            elif kind == WRONG_CLASS:  # as common as the classes are, so that rarity is no clue
                others: Bools = labels.classes != classes[row]
                classes[row] = rng.choice(labels.classes[others])
            elif kind == BADLY_PLACED:
                boxes[row] = _moved(boxes[row], sizes[image], IOUS[kind], rng)
            else:
                twins[row] = _moved(boxes[row], sizes[image], IOUS[kind], rng)
    rows = sorted([*rows, *twins])
    spoilt = replace(labels, boxes=boxes, classes=classes).keep_boxes(np.array(rows))
    for row, box in twins.items():
        spoilt.boxes[rows.index(row)] = box
    return spoilt, kinds


def _moved(
    box: Floats, size: Floats, ious: tuple[float, float], rng: np.random.Generator
) -> Floats:
    """With each edge moved at random, to an IoU that is drawn evenly from the range."""
    wanted, sides = rng.uniform(*ious), np.tile(box[2:] - box[:2], 2)
    moves = rng.normal(size=(1000, 4)) * rng.uniform(0, 0.4, (1000, 1))
    tries = (box + moves * sides).clip(0, np.tile(size, 2))
    moved: Floats = tries[np.abs(iou(tries, box) - wanted).argmin()]
    return moved
