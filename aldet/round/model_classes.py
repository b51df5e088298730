"""A trained model's evidence in terms of the user's classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aldet.datasets.classes import match_classes
from aldet.datasets.raw import Notes
from aldet.detectors.synonyms import known_classes
from aldet.records.boxes import Ints
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, View

DROPPED = -1


@dataclass(frozen=True)
class ModelClasses:
    names: list[str]  # the user's
    target: list[int]  # for each class of the model: an index into `names`, or DROPPED

    @classmethod
    def of(
        cls, own: list[str], declared: list[str], class_map: Mapping[str, str], notes: Notes
    ) -> ModelClasses:
        """If nothing is declared, the model keeps its `own` classes."""
        names = declared or list(dict.fromkeys(match_classes(own, [], class_map).values()))
        known = known_classes(own, names, class_map)
        others = [name for index, name in enumerate(own) if index not in known]
        listed = ", ".join(others[:10])
        if not known:
            raise AldetError(
                f"No class of the model ({listed}) is one of yours "
                f"({', '.join(declared[:10])}). Match them with --class-map OLD=NEW."
            )
        notes.left_out[f"classes of the model that the labels lack: {listed}"] += len(others)
        return cls(names, [known.get(index, DROPPED) for index in range(len(own))])

    @classmethod
    def same(cls, names: list[str]) -> ModelClasses:
        return cls(names, list(range(len(names))))

    def detections(self, found: Detections) -> Detections:
        return self._renumbered(found[self._kept(found)])

    def evidence(self, given: Evidence) -> Evidence:
        kept = given.keeping(self._kept)
        return replace(
            kept,
            samples=tuple(map(self._renumbered, kept.samples)),
            consensus=self._renumbered(kept.consensus) if kept.consensus else None,
            views=tuple(View(each.expected, self._renumbered(each.found)) for each in kept.views),
        )

    @property
    def known(self) -> list[str]:
        """The user's classes that the model has."""
        return [name for index, name in enumerate(self.names) if index in self.target]

    @property
    def unchanged(self) -> bool:
        return self.target == list(range(len(self.names)))

    def _kept(self, found: Detections) -> Ints:
        return np.flatnonzero(np.array(self.target, int)[found.classes] != DROPPED)

    def _renumbered(self, found: Detections) -> Detections:
        """A dropped class's probability goes to the background."""
        probabilities = None
        if found.probabilities is not None:
            probabilities = np.zeros((len(found.classes), 1 + len(self.names)), np.float32)
            for old, new in enumerate([DROPPED, *self.target]):
                probabilities[:, new + 1] += found.probabilities[:, old]
        classes = np.array(self.target, int)[found.classes]
        return replace(found, classes=classes, probabilities=probabilities)
