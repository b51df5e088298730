"""Filling a batch from an order, up to the budget."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from aldet.acquisition.cost import expected_cost
from aldet.datasets.raw import RawBox
from aldet.labelling.batch import Pick
from aldet.labelling.pool import Pool
from aldet.labelling.ranking import Ranking
from aldet.records.budget import Budget
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.round.copies import Known
from aldet.round.exclusions import Skip, lookalikes_last

PREDICTED_AT_ONCE = 32


def fill(
    pool: Pool,
    names: Iterable[str],
    ranking: Ranking,
    known: Known,
    near: float,
    budget: Budget,
    expected_boxes: Callable[[list[RawBox]], float],
) -> tuple[list[Pick], list[Skip]]:
    """Take images in the order of `names` until the next would exceed the budget.

    Each comes with all its detections. Those that were passed over are returned too.
    """
    picks: list[Pick] = []
    passed: list[Skip] = []
    order = lookalikes_last(names, pool.paths, known, near, passed, pool.open, pool.seen_frames)
    offered = (
        (pool.open(seen.name), seen.signature, len(passed)) for seen in islice(order, budget.images)
    )
    spent = 0.0
    while chunk := list(islice(offered, budget.images or PREDICTED_AT_ONCE)):
        shown = pool.on_scale(ImageSet(pool.root, [image for image, _, _ in chunk]))
        predicted = ranking.predict(shown, "making pre-labels")
        for image, mark, passed_before in chunk:
            found = predicted.get(image.id)
            expected = None if found is None else expected_boxes(found)
            spent += float(expected_cost(budget.prices, expected or 0))
            if spent > budget.amount + 1e-9:
                if not picks:
                    raise AldetError(
                        f"The first image alone has about {expected} boxes. Raise the budget."
                    )
                return picks, passed[:passed_before]
            size, score = (image.width, image.height), ranking.scores[image.id]
            pick = Pick(image.id, *size, score, expected, found or [], mark, image.digest)
            if frame := pool.frames.get(image.id):
                pick = replace(pick, video=frame.file, seconds=frame.seconds)
            picks.append(pick)
    return picks, passed
