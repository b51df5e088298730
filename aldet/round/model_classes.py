"""A saved model's evidence in terms of the user's classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aldet.acquisition.strategies import Strategy
from aldet.datasets.classes import match_classes
from aldet.datasets.raw import Notes
from aldet.detectors.synonyms import known_classes
from aldet.records.boxes import Ints
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, View
from aldet.runtime.journal import Values

DROPPED = -1


@dataclass(frozen=True)
class ModelClasses:
    names: list[str]  # the user's
    target: list[int]  # for each class of the model: an index into `names`, or DROPPED

    @classmethod
    def of(
        cls, own: list[str], declared: list[str], class_map: Mapping[str, str], notes: Notes
    ) -> "ModelClasses":
        """If nothing is declared, the model keeps its `own` classes."""
        names = declared or list(dict.fromkeys(match_classes(own, [], class_map).values()))
        known = known_classes(own, names, class_map)
        others = [name for index, name in enumerate(own) if index not in known]
        listed = ", ".join(others[:10])
        if not known:
            raise AldetError(
                f"No class of the model ({listed}) is one of the labels' "
                f"({', '.join(declared[:10])}). Match them with --class-map OLD=NEW."
            )
        notes.left_out[f"classes of the model that the labels lack: {listed}"] += len(others)
        return cls(names, [known.get(index, DROPPED) for index in range(len(own))])

    def detections(self, found: Detections) -> Detections:
        """A dropped class's probability goes to the background."""
        probabilities = None
        if found.probabilities is not None:
            probabilities = np.zeros((len(found.classes), 1 + len(self.names)), np.float32)
            for old, new in enumerate([DROPPED, *self.target]):
                probabilities[:, new + 1] += found.probabilities[:, old]
        classes = np.array(self.target)[found.classes]
        return replace(found, classes=classes, probabilities=probabilities)[self._kept(found)]

    def evidence(self, given: Evidence) -> Evidence:
        # Spreads, features and views have a row for each detection of the first sample.
        kept = self._kept(given.samples[0]) if given.samples else slice(None)
        return replace(
            given,
            samples=tuple(map(self.detections, given.samples)),
            consensus=self.detections(given.consensus) if given.consensus else None,
            spreads=None if given.spreads is None else given.spreads[kept],
            features=None if given.features is None else given.features[kept],
            views=tuple(View(v.expected[kept], self.detections(v.found)) for v in given.views),
        )

    def applied_to(self, strategy: Strategy) -> Strategy:
        if self.target == list(range(len(self.names))):
            return strategy
        return _OnUsersClasses(strategy.utility_name, strategy.aggregation, self)

    def _kept(self, found: Detections) -> Ints:
        return np.flatnonzero(np.array(self.target)[found.classes] != DROPPED)


@dataclass(frozen=True)
class _OnUsersClasses(Strategy):
    classes: ModelClasses

    def values(self, evidence: Evidence, min_cluster_size: int = 1) -> Values:
        return super().values(self.classes.evidence(evidence), min_cluster_size)
