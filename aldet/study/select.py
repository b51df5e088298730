"""Putting the pool in the order in which it is offered to the annotator."""

import numpy as np

from aldet.acquisition.selection import SELECTIONS
from aldet.records.files import load, save
from aldet.study.folder import Offer, Scores, Study


def select(study: Study, cycle: int) -> None:
    scores, acquire = load(study.scores_file(cycle), Scores).scores, study.settings.acquire
    ids, values = list(scores), np.array(list(scores.values()))
    # How far a budget in boxes reaches, only the annotator finds out. One more shows a tie.
    most = acquire.batch if cycle else acquire.first
    count = most + 1 if acquire.unit == "images" else len(ids)
    rng = np.random.default_rng(study.seed(cycle, "select"))
    order = SELECTIONS[study.settings.selection](values, count, rng)
    save(study.offer_file(cycle), Offer([ids[index] for index in order], values[order].tolist()))
