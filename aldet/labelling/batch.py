"""A batch to label, and filling one from a ranking."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from aldet.datasets.pixels import UNREADABLE
from aldet.datasets.raw import RawBox
from aldet.labelling.lookalikes import Lookalikes
from aldet.labelling.pool import UNREADABLE_REASON, Pool, Skip
from aldet.labelling.ranking import Ranking
from aldet.records.budget import Budget
from aldet.records.errors import AldetError
from aldet.records.images import Image, ImageSet

PREDICTED_AT_ONCE = 32


@dataclass(frozen=True)
class Pick:
    image: str  # its path within the pool
    width: int
    height: int
    score: float | None
    expected_boxes: float | None
    boxes: list[RawBox]  # the pre-labels
    signature: bytes  # by which later rounds know the image


@dataclass(frozen=True)
class Batch:
    """batch.json"""

    method: str
    seed: int
    classes: list[str]
    picks: list[Pick]  # best first
    skipped: list[Skip]
    notes: list[str]


def fill(
    pool: Pool, ranking: Ranking, known: Lookalikes, budget: Budget, min_confidence: float
) -> tuple[list[Pick], list[Skip]]:
    """Take the best images that repeat nothing, until the next one would exceed the budget."""
    picks: list[Pick] = []
    skipped: list[Skip] = []
    images = budget.images
    fresh, spent = islice(_fresh(pool, ranking.names, known, skipped), images), 0.0
    while chunk := list(islice(fresh, images or PREDICTED_AT_ONCE)):
        shown = ImageSet(pool.root, [image for image, _, _ in chunk])
        predictions = ranking.predict(shown) if ranking.predict else [[] for _ in chunk]
        for (image, mark, passed), found in zip(chunk, predictions, strict=True):
            cost = expected_boxes(found) if ranking.predict else None
            spent += budget.prices.of(1, cost or 0.0)
            if spent > budget.amount + 1e-9:
                if not picks:
                    raise AldetError(
                        f"The best image alone has about {cost} boxes. Raise the budget."
                    )
                return picks, skipped[:passed]
            kept = [box for box in found if (box.score or 0) >= min_confidence]
            score = ranking.scores.get(image.id)
            picks.append(
                Pick(image.id, image.width, image.height, score, cost, _inside(kept, image), mark)
            )
    return picks, skipped


def expected_boxes(found: list[RawBox]) -> float:
    """The sum of the confidences. Even an empty image costs a look, which counts as one box."""
    return round(max(1.0, sum(box.score or 0 for box in found)), 2)


def _fresh(
    pool: Pool, names: list[str], known: Lookalikes, skipped: list[Skip]
) -> Iterator[tuple[Image, bytes, int]]:
    """Each image with its signature, and how many were skipped before it."""
    for name in names:
        try:
            mark = known.signature(pool.paths[name])
            if repeat := known.repeated(mark, name):
                skipped.append(repeat)
                continue
            image = pool.open(name)
        except UNREADABLE as error:
            skipped.append(Skip(name, UNREADABLE_REASON, str(error)))
            continue
        known.add(mark, name, "near-duplicate")
        yield image, mark, len(skipped)


def _inside(boxes: list[RawBox], image: Image) -> list[RawBox]:
    """Labelling tools refuse boxes that overhang their image or have no area."""
    cut = []
    for box in boxes:
        limits = zip(box.corners, (image.width, image.height) * 2, strict=True)
        x1, y1, x2, y2 = (round(min(max(value, 0.0), limit), 2) for value, limit in limits)
        if x2 > x1 and y2 > y1:
            cut.append(RawBox(box.category, (x1, y1, x2, y2), score=round(box.score or 0, 4)))
    return cut
