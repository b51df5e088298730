"""What a batch is made of, in the pool's bins (the paper's Figure 6)."""

from collections import Counter

import numpy as np

from aldet.records.boxes import Ints, area
from aldet.records.labels import UNKNOWN, Labels
from aldet.records.results import Histograms

SIZE_BINS = 5


def histograms(batch: Labels, pool: Labels) -> Histograms:
    """Class, size and the flags count boxes; the other attributes count images."""
    # Bins are of equal width in log area, and named by the side of a square of that area.
    sides = np.sqrt(area(pool.boxes))
    edges = np.geomspace(sides.min(), sides.max(), SIZE_BINS + 1)
    sizes = [f"{i + 1}: {edges[i]:.0f}-{edges[i + 1]:.0f} px" for i in range(SIZE_BINS)]
    counts = {
        "class": _count(batch.classes, pool.class_names),
        "size": _count(np.digitize(np.sqrt(area(batch.boxes)), edges[1:-1]), sizes),
    }
    for attribute, values in pool.attributes.items():
        chosen = Counter(batch.attributes[attribute])
        counts[attribute] = {value: chosen[value] for value in sorted(set(filter(None, values)))}
    for flag, marks in batch.flags.items():
        counts[flag] = _count(marks[marks != UNKNOWN], ["no", "yes"])
    return counts


def _count(indices: Ints, names: list[str]) -> dict[str, int]:
    return dict(zip(names, np.bincount(indices, minlength=len(names)).tolist(), strict=True))
