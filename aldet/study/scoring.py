"""From a strategy, a model and images to scores, for the study and for real labelling alike."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from aldet.acquisition.rounds import Measure, Round
from aldet.acquisition.selection import lots
from aldet.acquisition.strategies import Strategy
from aldet.datasets import pixels
from aldet.records.boxes import Floats, Ints
from aldet.records.errors import AldetError
from aldet.records.evidence import Evidence, Need
from aldet.records.images import ImageSet
from aldet.records.journal import Journal, Values
from aldet.records.sections import ScoreSettings
from aldet.records.workspace import Workspace

if TYPE_CHECKING:  # torch takes seconds to import, and some strategies need none of it
    from aldet.detectors.base import Detector

PICTURE_SIZE = [320, 320]
PICTURES_AT_ONCE = 64
GREY = np.array([0.299, 0.587, 0.114], np.float32) / 255


@dataclass
class Scoring:
    strategy: Strategy
    detector: "Detector | None"  # None if the strategy asks no model
    settings: ScoreSettings
    work: Workspace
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
        if self.strategy.utility.asks_model:
            from aldet.detectors.survey import Question, survey

            assert self.detector
            kind = self.detector.settings.detector
            passes = self.strategy.utility.passes_given(self.settings.samples, kind)
            question = Question(reduce, needs, passes, seed)
            values, seconds = survey(self.detector, images, question, self.work)
        else:
            values, seconds = self._of_pictures(images, reduce)
        self.seconds += seconds
        return values

    def _of_pictures(
        self, images: ImageSet, reduce: Callable[[Evidence], Values]
    ) -> tuple[list[Values], float]:
        def read(index: int) -> Values:
            colours = pixels.load_image(images.root, images.images[index], PICTURE_SIZE)
            return reduce(Evidence(picture=colours @ GREY))

        cuts = range(PICTURES_AT_ONCE, len(images), PICTURES_AT_ONCE)
        batches = [batch.tolist() for batch in np.split(np.arange(len(images)), cuts)]
        with (
            self.work.place(repr(self.strategy), images.identity) as folder,
            ThreadPoolExecutor() as threads,
        ):
            journal = Journal(folder)
            batches = journal.missing(batches)
            values = chain.from_iterable(threads.map(read, batch) for batch in batches)
            journal.record(batches, values, quiet=False)
            return journal.whole(len(images))


def _only(measure: Measure, evidence: Evidence) -> Values:
    return [measure(evidence)]
