"""What a strategy knows when it looks at the pool as a whole. No label of the pool is in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aldet.acquisition.cost import expected_cost
from aldet.acquisition.selection import top_k
from aldet.records.boxes import Floats, Ints
from aldet.records.budget import Budget
from aldet.records.evidence import Evidence, Need

Measure = Callable[[Evidence], Floats]
Truth = tuple[Floats, Ints]  # an image's boxes (n, 4) and their classes (n,)

UNKNOWN_BOXES = 10  # an image, while there are no labels to go by


@dataclass(frozen=True)
class Round:
    budget: Budget  # of the batch to be chosen
    classes: int
    labels: Sequence[Truth] = ()  # of each labelled image, without crowds and difficult boxes
    seed: int = 0
    # A second look at some of the pool, for evidence that is too large to keep of all.
    look: Callable[[Ints, Measure, Need], list[Floats]] | None = field(default=None, repr=False)

    @property
    def counts(self) -> Ints:
        """(classes,) labelled boxes."""
        found = [np.zeros(0, int), *(classes for _, classes in self.labels)]
        return np.bincount(np.concatenate(found), minlength=self.classes)

    @property
    def usual_boxes(self) -> float:
        """In a labelled image."""
        return float(self.counts.sum() / max(len(self.labels), 1) or UNKNOWN_BOXES)

    @property
    def count(self) -> int:
        """The batch's size, were its images as costly as the labelled ones."""
        cost = float(expected_cost(self.budget.prices, self.usual_boxes))
        return max(1, round(self.budget.amount / cost))

    def best(self, scores: Floats, count: int) -> Ints:
        """A shortlist, with ties by lot and not by the files' order."""
        return top_k(scores, count, np.random.default_rng(self.seed))


@dataclass(frozen=True)
class PoolValues:
    """What a utility's measure gave for each image."""

    pool: list[Floats]
    labelled: list[Floats]  # empty unless the utility asks for them
    aggregation: str
    round: Round


class Order(NamedTuple):
    """What a selector returns. The images that it leaves out follow by their scores."""

    images: Ints  # indices into the pool, best first
    scores: Floats  # (M,), of every image of the pool
    by_lot: bool = False  # whether the strategy found nothing to gain, and drew the order at random
