"""Putting a batch together: repeated images, held-out ones and the strategy's, with pre-labels."""

from dataclasses import dataclass, replace

import numpy as np

from aldet.acquisition.cost import expected_cost
from aldet.datasets.raw import RawBox
from aldet.labelling.batch import Pick
from aldet.labelling.boxes import confidences_of
from aldet.labelling.costs import claimed, counted, learn_boxes
from aldet.labelling.filling import fill
from aldet.labelling.history import History
from aldet.labelling.holding_out import by_lot, held_out_count, interleaved, neighbours_last
from aldet.labelling.pool import Pool
from aldet.labelling.pre_labels import with_pre_labels
from aldet.labelling.ranking import Ranking
from aldet.labelling.sightings import Sightings
from aldet.records.budget import PER_BOX, Budget
from aldet.round.copies import Known
from aldet.round.exclusions import Skip


@dataclass(frozen=True)
class Wishes:
    """The options of `select` that shape the batch."""

    near: float
    min_gap: float
    min_confidence: float | None
    hold_out: float | None
    again: list[Pick]


def compose(
    pool: Pool,
    ranking: Ranking,
    seen: Sightings,
    history: History,
    known: Known,
    budget: Budget,
    wishes: Wishes,
) -> tuple[list[Pick], list[Skip]]:
    """The picks, whose detections are added to `seen`, and the images that were passed over."""
    estimate = learn_boxes(seen, history)

    def expected_boxes(found: list[RawBox]) -> float:
        confidences = confidences_of(found)
        boxes = estimate(counted(confidences, seen)) if estimate else claimed(confidences, seen)
        return round(float(expected_cost(PER_BOX, boxes)), 2)

    crowded = float(np.mean(list(seen.counts.values()) or 0))
    usual = estimate(crowded) if estimate else seen.mean_claimed
    size = min(budget.amount / float(expected_cost(budget.prices, usual)), len(ranking.scores))
    again = dict.fromkeys(pick.image for pick in wishes.again if pick.image in ranking.scores)
    count = held_out_count(max(0, size - len(again)), wishes.hold_out, history)
    drawn = by_lot(ranking.scores.keys() - again)[:count] if count else []
    chosen = neighbours_last(ranking.scores, drawn, pool.frames, wishes.min_gap)
    order = dict.fromkeys([*again, *drawn, *chosen])
    picks, passed = fill(pool, order, ranking, known, wishes.near, budget, expected_boxes)

    earlier = {pick.digest for pick in history.set_aside}
    picks = [replace(p, held_out=p.image in drawn or p.digest in earlier) for p in picks]
    for pick in picks if ranking.source else []:
        seen.add(pick.digest, pick.boxes, (pick.width, pick.height))
    return interleaved(with_pre_labels(picks, seen, history, wishes.min_confidence)), passed
