"""The anchors, and those of them that train the RPN, by torchvision's rules.

torchvision compares every box with every anchor. On a grid, an overlap is the product of one
along x and one along y, so the few anchors that matter can be found without looking at the
rest. That is cheap enough for the host, and a GPU never waits for a count.
"""

from dataclasses import dataclass

import numpy as np

from aldet.records.boxes import Bools, Floats, Ints, area, iou, mostly_within

POSITIVE, NEGATIVE = 0.7, 0.3  # IoU from which an anchor is an object, and below which it is none
SAMPLED = 256  # anchors an image, of which at most half are positive
SPARE = 4  # times as many are tried where some may fall in an ignored region


@dataclass(frozen=True)
class Matches:
    positive: Ints  # (P,) anchors
    objects: Ints  # (P,) the box that each of them is to find
    not_negative: Ints


class Grid:
    """Anchors are numbered by level, row, column and shape."""

    def __init__(self, levels: list[Floats]) -> None:
        """(H, W, A, 4) a level."""
        self.boxes = np.concatenate([level.reshape(-1, 4) for level in levels])
        self.heights, self.widths, shapes, _ = np.array([level.shape for level in levels]).T
        self.per_cell = int(shapes[0])
        cells = self.heights * self.widths
        self.first_cell = np.cumsum(cells) - cells
        self.cells = int(cells.sum())
        # For each of the S shapes of all levels, its edges along x (S, W, 2) and y (S, H, 2).
        self._x = _padded([level[0, :, :, 0::2] for level in levels])
        self._y = _padded([level[:, 0, :, 1::2] for level in levels])
        self._areas = np.concatenate([area(level[0, 0]) for level in levels])

    def match(self, boxes: Floats) -> Matches:
        """Positive are the anchors with an IoU of 0.7, and each box's best."""
        if not len(boxes):
            return Matches(*np.zeros((3, 0), np.int64))
        wide, high = _overlap(boxes[:, 0::2], self._x), _overlap(boxes[:, 1::2], self._y)
        widest, highest = wide.max(axis=2), high.max(axis=2)  # (G, S)
        areas, most = area(boxes)[:, None] + self._areas, widest * highest
        least_iou = (most / (areas - most)).max(axis=1, keepdims=True).clip(1e-12, NEGATIVE)
        least = (0.9999 * areas * least_iou / (1 + least_iou))[..., None]  # as an intersection
        box, shape, y = np.nonzero(high * widest[..., None] >= least)
        row, x = np.nonzero(wide[box, shape] * high[box, shape, y, None] >= least[box, shape])
        box, (level, slot) = box[row], np.divmod(shape[row], self.per_cell)
        anchor = (self.first_cell[level] + y[row] * self.widths[level] + x) * self.per_cell + slot

        overlap, best = iou(boxes[box], self.boxes[anchor]), np.zeros(len(boxes), np.float32)
        np.maximum.at(best, box, overlap)
        positive = np.unique(anchor[(overlap >= POSITIVE) | (overlap == best[box])])
        objects = iou(boxes[:, None], self.boxes[positive]).argmax(axis=0)
        return Matches(positive, objects, np.append(positive, anchor[overlap >= NEGATIVE]))

    def sample(
        self, boxes: Floats, ignored: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Ints, Floats]:
        """(SAMPLED,) anchors; their labels of 1, 0, or -1 for padding; and their true boxes."""
        matches, count = self.match(boxes), len(self.boxes)
        chosen = rng.permutation(len(matches.positive))[: SAMPLED // 2]
        negative = np.ones(count, bool)
        negative[matches.not_negative] = False
        tried = SAMPLED + len(matches.not_negative)
        tried *= SPARE if len(ignored) else 1
        candidates = rng.choice(count, min(count, tried), replace=False)
        background = negative[candidates] & ~mostly_within(self.boxes[candidates], ignored)
        drawn = np.append(matches.positive[chosen], candidates[background])[:SAMPLED]
        anchors, labels = np.zeros(SAMPLED, np.int64), np.full(SAMPLED, -1)
        anchors[: len(drawn)], labels[: len(drawn)], labels[: len(chosen)] = drawn, 0, 1
        truth = self.boxes[anchors]
        truth[: len(chosen)] = boxes[matches.objects[chosen]]
        return anchors, labels, truth

    def surroundings(self, anchors: Ints) -> tuple[Ints, Ints, Bools]:
        """(...) anchors -> their levels, the (..., 9) cells around each, and which exist."""
        cell = anchors // self.per_cell
        level = np.searchsorted(self.first_cell, cell, side="right") - 1
        height, width = self.heights[level][..., None], self.widths[level][..., None]
        y, x = np.divmod((cell - self.first_cell[level])[..., None], width)
        dy, dx = np.mgrid[-1:2, -1:2].reshape(2, 9)
        inside = (y + dy >= 0) & (y + dy < height) & (x + dx >= 0) & (x + dx < width)
        return level, (cell[..., None] + dy * width + dx) * inside, inside


def _padded(levels: list[Floats]) -> Floats:
    """(n, A, 2) a level -> (levels * A, largest n, 2). The padding overlaps nothing."""
    rows = [np.pad(each, [(0, len(levels[0]) - len(each)), (0, 0), (0, 0)]) for each in levels]
    return np.concatenate(rows, axis=1).transpose(1, 0, 2).copy()


def _overlap(spans: Floats, edges: Floats) -> Floats:
    """(G, 2) and (S, n, 2) -> (G, S, n)"""
    start, end = spans.T[..., None, None]
    shared: Floats = np.minimum(end, edges[..., 1]) - np.maximum(start, edges[..., 0])
    return shared.clip(min=0)
