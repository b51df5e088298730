"""What a strategy knows when it looks at the pool as a whole. No label of the pool is in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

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
    paid: Sequence[Truth] = ()  # the labels of each image so far
    seed: int = 0
    # A second look at some of the pool, for evidence that is too large to keep of all.
    look: Callable[[Ints, Measure, Need], list[Floats]] | None = field(default=None, repr=False)

    @property
    def counts(self) -> Ints:
        """(classes,) labelled boxes."""
        found = [np.zeros(0, int), *(classes for _, classes in self.paid)]
        return np.bincount(np.concatenate(found), minlength=self.classes)

    @property
    def count(self) -> int:
        """The batch's size, were its images as costly as the labelled ones."""
        boxes = self.counts.sum() / max(len(self.paid), 1) or UNKNOWN_BOXES
        return max(1, round(self.budget.amount / self.budget.prices.of(1, max(1.0, boxes))))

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


def ahead_of(scores: Floats, chosen: Sequence[int] | Ints) -> Floats:
    """Scores that put `chosen` first, in its order, and leave the rest in theirs."""
    lifted = scores.astype(float)
    lifted[np.asarray(chosen, int)] = scores.max() + np.arange(len(chosen), 0, -1)
    return lifted
