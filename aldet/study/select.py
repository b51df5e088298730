"""Choosing the next batch from the pool's scores."""

import numpy as np

from aldet.acquisition.selection import SELECTIONS
from aldet.records.files import load, save
from aldet.study.folder import Scores, Selection, Study, say


def select(study: Study, cycle: int) -> None:
    scores = load(study.scores_file(cycle), Scores)
    earlier = study.selection(cycle - 1).labelled
    choose(study, cycle, scores, earlier)


def choose(study: Study, cycle: int, scores: Scores, earlier: list[str]) -> None:
    if not scores.scores:
        save(study.selection_file(cycle), Selection(earlier, [], 0.0))
        return
    ids, values = list(scores.scores), np.array(list(scores.scores.values()))
    rng = np.random.default_rng(study.seed(cycle, "select"))
    choice = SELECTIONS[study.settings.selection](values, study.batch_size(len(earlier)), rng)
    batch = [ids[index] for index in choice.indices]
    save(study.selection_file(cycle), Selection(earlier, batch, choice.tied_share))
    say(cycle, f"selected {len(batch):,} images, {choice.tied_share:.0%} of them among ties")
