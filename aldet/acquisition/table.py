"""An image's detections as one small array, for strategies that keep those of the whole pool."""

import numpy as np

from aldet.acquisition.utilities import normalised_entropy
from aldet.records.boxes import Floats
from aldet.records.evidence import Evidence

CLASS, SCORE, ENTROPY, SUPPORT, BOX = 0, 1, 2, 3, slice(4, 8)


def detection_table(evidence: Evidence) -> Floats:
    """(N, 8), with the columns above."""
    found = evidence.samples[0]
    support = np.zeros(len(found.boxes)) if found.support is None else found.support
    columns = found.classes, found.scores, normalised_entropy(found.distributions), support
    return np.column_stack([*columns, found.boxes]).astype(np.float32)


def by_class(tables: list[Floats], values: Floats, classes: int, how: np.ufunc = np.add) -> Floats:
    """(images, classes): the sum, or another reduction, of a value for each row of all tables."""
    image = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    kind = np.concatenate([table[:, CLASS] for table in tables]).astype(int)
    reduced = np.zeros((len(tables), classes))
    how.at(reduced, (image, kind), values.astype(float))
    return reduced


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled
