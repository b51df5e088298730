"""Filling a batch from an order, up to the budget."""

from itertools import islice

from aldet.datasets.raw import RawBox
from aldet.labelling.batch import Pick
from aldet.labelling.copies import Known
from aldet.labelling.exclusions import lookalikes_last
from aldet.labelling.pool import Pool, Skip
from aldet.labelling.ranking import Ranking
from aldet.records.budget import Budget
from aldet.records.errors import AldetError
from aldet.records.images import Image, ImageSet

PREDICTED_AT_ONCE = 32


def fill(
    pool: Pool, ranking: Ranking, known: Known, near: float, budget: Budget, min_confidence: float
) -> tuple[list[Pick], list[Skip]]:
    """Take the best images until the next would exceed the budget. Also those passed over."""
    picks: list[Pick] = []
    passed: list[Skip] = []
    order = islice(lookalikes_last(pool, ranking.names, known, near, passed), budget.images)
    offered = ((pool.open(seen.name), seen.signature, len(passed)) for seen in order)
    spent = 0.0
    while chunk := list(islice(offered, budget.images or PREDICTED_AT_ONCE)):
        shown = pool.on_scale(ImageSet(pool.root, [image for image, _, _ in chunk]))
        predictions = ranking.predict(shown) if ranking.predict else [[] for _ in chunk]
        for (image, mark, passed_before), found in zip(chunk, predictions, strict=True):
            cost = expected_boxes(found) if ranking.predict else None
            spent += budget.prices.of(1, cost or 0.0)
            if spent > budget.amount + 1e-9:
                if not picks:
                    raise AldetError(
                        f"The best image alone has about {cost} boxes. Raise the budget."
                    )
                return picks, passed[:passed_before]
            boxes = _inside([box for box in found if (box.score or 0) >= min_confidence], image)
            score = ranking.scores.get(image.id)
            picks.append(
                Pick(image.id, image.width, image.height, score, cost, boxes, mark, image.digest)
            )
    return picks, passed


def expected_boxes(found: list[RawBox]) -> float:
    """The sum of the confidences. Even an empty image costs a look, which counts as one box."""
    return round(max(1.0, sum(box.score or 0 for box in found)), 2)


def _inside(boxes: list[RawBox], image: Image) -> list[RawBox]:
    """Labelling tools refuse boxes that overhang their image or have no area."""
    cut = []
    for box in boxes:
        limits = zip(box.corners, (image.width, image.height) * 2, strict=True)
        x1, y1, x2, y2 = (round(min(max(value, 0.0), limit), 2) for value, limit in limits)
        if x2 > x1 and y2 > y1:
            cut.append(RawBox(box.category, (x1, y1, x2, y2), score=round(box.score or 0, 4)))
    return cut
