"""Giving a pretrained class head the user's classes, while its known classes keep their rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aldet.datasets.classes import match_classes
from aldet.detectors.synonyms import known_classes
from aldet.records.boxes import Floats
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError, suggest

UNUSED = -1  # the class of a row that stands for none of the user's
IMPROBABLE = math.log(0.01)


@dataclass(frozen=True)
class Head:
    """The rows that are kept come first, and then one for each new class."""

    kept: list[int]  # rows of the pretrained head
    row_classes: list[int]  # each row's class; several rows may share one
    softmax: bool  # with a last row for "no object"; otherwise each row has its own sigmoid

    @classmethod
    def plan(
        cls, start: Checkpoint, wanted: list[str], mapping: Mapping[str, str], softmax: bool
    ) -> Head:
        for name in mapping if start.classes else ():
            if not match_classes([name], start.classes, {}):
                raise AldetError(
                    f"The class map names {name!r}, which is no class of the model. "
                    + suggest(name, start.classes)
                )
        known = known_classes(start.classes, wanted, mapping)
        before = [known.get(each, UNUSED) for each in start.config.get("row_classes", [])]
        # Without its row, a softmax would hand a dog's probability to the cat.
        kept = [row for row, each in enumerate(before) if softmax or each != UNUSED]
        count = max(len(wanted), 1)  # a model that only gives embeddings needs a head too
        new = [each for each in range(count) if each not in before]
        return cls(kept, [before[row] for row in kept] + new, softmax)

    def rows(self, old: Floats, extra_row: bool = False) -> Floats:
        """A weight (rows, ...) or a bias (rows,) of the new head, in which new classes are rare.

        An `extra_row` stays last: "no object", or the padding of a table of class embeddings.
        """
        count, is_bias = len(self.row_classes) - len(self.kept), old.ndim == 1
        new = np.zeros((count, *old.shape[1:]), old.dtype)
        if self.softmax:  # together they get a hundredth of what "no object" gets
            new[:] = old[-1] + (IMPROBABLE - math.log(max(count, 1)) if is_bias else 0)
        elif is_bias:
            new[:] = min(float(old.mean()), IMPROBABLE)
        return np.concatenate([old[self.kept], new, old[-1:] if extra_row else old[:0]])


def class_scores(by_row: Floats, row_classes: list[int], softmax: bool) -> Floats:
    """(N, rows) -> (N, classes). A class's rows add up in a softmax; else the highest counts."""
    scores = np.zeros((len(by_row), max(row_classes) + 1), by_row.dtype)
    combine = np.add if softmax else np.maximum
    for row, each in enumerate(row_classes):
        if each != UNUSED:
            scores[:, each] = combine(scores[:, each], by_row[:, row])
    return scores
