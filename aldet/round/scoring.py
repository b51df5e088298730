"""Scoring a pool: from a strategy, a detector and images to each image's score or values."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aldet.acquisition.rounds import Measure, Order, PoolValues, Round
from aldet.acquisition.selection import random_scores
from aldet.acquisition.strategies import Strategy
from aldet.detectors.model import Model
from aldet.detectors.predict import evidence_of, reduce_evidence
from aldet.detectors.protocol import Predictor
from aldet.records.boxes import Floats, Ints
from aldet.records.errors import AldetError
from aldet.records.evidence import Evidence, Need, Request
from aldet.records.files import load_arrays, save_arrays
from aldet.records.images import ImageSet
from aldet.records.sections import ScoreSettings
from aldet.round.model_classes import ModelClasses
from aldet.runtime.journal import Values
from aldet.runtime.scratch import Scratch


@dataclass(frozen=True)
class _Shapes:
    pool: list[list[int]]
    labelled: list[list[int]]


@dataclass(frozen=True)
class Measured:
    """Each image's values, for a strategy that weighs the images against each other."""

    pool: list[Floats]
    labelled: list[Floats]  # empty unless the utility asks for them

    def save(self, path: Path) -> None:
        shapes = ([list(each.shape) for each in images] for images in (self.pool, self.labelled))
        flat = [each.ravel() for each in self.pool + self.labelled]
        save_arrays(path, _Shapes(*shapes), {"values": np.concatenate(flat or [np.zeros(0)])})

    @classmethod
    def load(cls, path: Path) -> Measured:
        header, arrays = load_arrays(path, _Shapes)
        shapes = header.pool + header.labelled
        parts = np.split(arrays["values"], np.cumsum([math.prod(s) for s in shapes], dtype=int))
        values = [part.reshape(shape) for part, shape in zip(parts[:-1], shapes, strict=True)]
        return cls(values[: len(header.pool)], values[len(header.pool) :])


@dataclass(frozen=True)
class _Reduce:
    """What is kept of an image's evidence. It is a class so that it can be sent to processes."""

    strategy: Strategy
    min_cluster_size: int
    classes: ModelClasses | None
    measure: Measure | None  # in place of the strategy's own

    def __call__(self, evidence: Evidence) -> Values:
        if self.classes:
            evidence = self.classes.evidence(evidence)
        if self.measure:
            return [self.measure(self.strategy.prepared(evidence, self.min_cluster_size))]
        return self.strategy.values(evidence, self.min_cluster_size)


@dataclass
class Scoring:
    strategy: Strategy
    source: Predictor | None  # a model or a file of detections; None if the strategy asks neither
    settings: ScoreSettings
    work: Scratch
    classes: ModelClasses | None = None  # if the source has others than the labels
    seconds: float = 0  # so far, with those of interrupted attempts

    def score(self, pool: ImageSet, labelled: ImageSet, now: Round) -> Floats | Measured:
        """(M,) scores, or the values from which the strategy's selector makes an order."""
        strategy, utility = self.strategy, self.strategy.utility
        if not utility.needs:
            return random_scores(len(pool), now.seed)
        found = self._ask(pool, None, utility.needs, now.seed)
        wanted = utility.reads_labelled and len(labelled)
        known = self._ask(labelled, None, utility.needs, now.seed) if wanted else []
        if utility.selector:
            return Measured(found, known)
        with self._timed():
            scores = strategy.scores(found, known, self._looking(pool, now))
        self._refuse_infinite(scores, pool)
        return scores

    def run_selector(self, values: Measured, pool: ImageSet, now: Round) -> Order:
        """The selector sees the pool shuffled, so however it breaks ties, they go by lot."""
        selector = self.strategy.utility.selector
        assert selector
        # A stream of its own: the same draw in `Round.best` would undo the shuffle.
        lot = np.random.default_rng([now.seed, 1]).permutation(len(pool))
        shuffled = [values.pool[index] for index in lot.tolist()]
        now = self._looking(ImageSet(pool.root, [pool.images[i] for i in lot.tolist()]), now)
        with self._timed():
            order = selector(PoolValues(shuffled, values.labelled, self.strategy.aggregation, now))
        scores = np.asarray(order.scores, float)[np.argsort(lot)]
        self._refuse_infinite(scores, pool)
        return Order(lot[np.asarray(order.images, int)], scores, order.by_lot)

    def _looking(self, pool: ImageSet, now: Round) -> Round:
        def look(chosen: Ints, measure: Measure, needs: Need) -> list[Floats]:
            some = ImageSet(pool.root, [pool.images[index] for index in chosen])
            return self._ask(some, measure, needs, now.seed)

        return replace(now, look=look)

    def _ask(
        self, images: ImageSet, measure: Measure | None, needs: Need, seed: int
    ) -> list[Floats]:
        reduce = _Reduce(self.strategy, self.settings.min_cluster_size, self.classes, measure)
        source = self.source if needs not in Need.PICTURE else None
        if source is not None and not isinstance(source, Model):  # a file needs no journal
            found = evidence_of(source, images, Request(needs))
            return [reduce(evidence)[0] for evidence in found]
        dropout = bool(source and source.detector.dropout_in_one_pass)
        passes = self.strategy.utility.passes_given(self.settings.samples, dropout)
        request = Request(needs, passes, seed)
        values, seconds = reduce_evidence(source, images, request, reduce, self.work)
        self.seconds += seconds
        return [each[0] for each in values]

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """The block's time replaces what its second looks have added."""
        began, before = time.perf_counter(), self.seconds
        yield
        self.seconds = before + time.perf_counter() - began

    def _refuse_infinite(self, scores: Floats, pool: ImageSet) -> None:
        if len(faulty := np.flatnonzero(~np.isfinite(scores))):
            raise AldetError(
                f"The utility {self.strategy.utility_name} scored {pool.ids[faulty[0]]} as "
                f"{scores[faulty[0]]}. Make its function return finite values."
            )
