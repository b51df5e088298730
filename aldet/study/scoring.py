"""From a strategy, a model and images to scores, for the study and for real labelling alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aldet.acquisition.rounds import Measure, Round
from aldet.acquisition.selection import lots
from aldet.acquisition.strategies import Strategy
from aldet.detectors.model import Model
from aldet.detectors.predict import reduce_evidence
from aldet.records.boxes import Floats, Ints
from aldet.records.errors import AldetError
from aldet.records.evidence import Evidence, Need, Request
from aldet.records.images import ImageSet
from aldet.records.sections import ScoreSettings
from aldet.runtime.journal import Values
from aldet.runtime.scratch import Scratch


@dataclass
class Scoring:
    strategy: Strategy
    model: Model | None  # None if the strategy asks no model
    settings: ScoreSettings
    work: Scratch
    seconds: float = 0  # so far, with those of interrupted attempts

    def scores(self, pool: ImageSet, labelled: ImageSet, now: Round) -> dict[str, float]:
        strategy, utility = self.strategy, self.strategy.utility
        if not utility.needs:
            return lots(pool.ids, now.seed)

        def look(chosen: Ints, measure: Measure, needs: Need) -> list[Floats]:
            some = ImageSet(pool.root, [pool.images[index] for index in chosen])
            return [each[0] for each in self._ask(some, partial(_only, measure), needs, now.seed)]

        reduce = partial(strategy.values, min_cluster_size=self.settings.min_cluster_size)
        found = self._ask(pool, reduce, utility.needs, now.seed)
        wanted = utility.reads_labelled and len(labelled)
        known = self._ask(labelled, reduce, utility.needs, now.seed) if wanted else []
        began, before = time.perf_counter(), self.seconds
        scores = strategy.scores(found, known, replace(now, look=look))
        self.seconds = before + time.perf_counter() - began
        if len(faulty := np.flatnonzero(~np.isfinite(scores))):
            raise AldetError(
                f"The utility {strategy.utility_name} scored {pool.ids[faulty[0]]} as "
                f"{scores[faulty[0]]}. Make its function return finite values."
            )
        return dict(zip(pool.ids, scores, strict=True))

    def _ask(
        self, images: ImageSet, reduce: Callable[[Evidence], Values], needs: Need, seed: int
    ) -> list[Values]:
        utility = self.strategy.utility
        model = self.model if utility.asks_model else None
        dropout = bool(model and model.detector.dropout_in_one_pass)
        request = Request(needs, utility.passes_given(self.settings.samples, dropout), seed)
        values, seconds = reduce_evidence(model, images, request, reduce, self.work)
        self.seconds += seconds
        return values


def _only(measure: Measure, evidence: Evidence) -> Values:
    return [measure(evidence)]
