"""Putting the pool in the order in which it is offered to the annotator."""

import numpy as np

from aldet.records.files import load, save
from aldet.round.ordering import ranked
from aldet.round.scoring import Measured
from aldet.study.folder import Offer, Scores, Study
from aldet.study.score import open_round, strategy_of


def select(study: Study, cycle: int) -> None:
    """All of it is offered: how far a budget in boxes reaches, only the annotator finds out."""
    selection, seed = study.settings.selection, study.seed(cycle, "select")
    if (values := Measured.load(study.values_file(cycle))).pool:
        scoring, pool, _, now = open_round(study, cycle, strategy_of(study, cycle))
        order = ranked(pool.ids, scoring.run_selector(values, pool, now), selection, seed)
        seconds = scoring.seconds
    else:
        scores = load(study.scores_file(cycle), Scores).scores
        order = ranked(list(scores), np.array(list(scores.values())), selection, seed)
        seconds = 0.0
    save(study.offer_file(cycle), Offer(list(order), list(order.values()), seconds))
