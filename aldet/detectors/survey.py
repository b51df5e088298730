"""One pass over many images that can be resumed, and shared among processes."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aldet.detectors.base import Detector, identity_of, on_best_device
from aldet.detectors.inference import gather
from aldet.detectors.inputs import in_order
from aldet.detectors.processes import Team, run_together
from aldet.records.evidence import Evidence, Need
from aldet.records.images import ImageSet
from aldet.records.journal import Journal, Values
from aldet.records.predictions import Predictions
from aldet.records.workspace import Workspace


@dataclass(frozen=True)
class Question:
    """What to ask of each image. Only what `reduce` makes of the evidence is kept."""

    reduce: Callable[[Evidence], Values]  # it must pickle
    needs: Need
    passes: int = 0
    seed: int = 0
    for_ap: bool = False


def survey(
    detector: Detector, images: ImageSet, question: Question, work: Workspace
) -> tuple[list[Values], float]:
    """Each image's values, and the seconds that all attempts and processes spent on them."""
    asked = pickle.dumps(question), repr(detector.settings), str(bool(work.features))
    with work.place(identity_of(detector, detector), images.identity, *asked) as folder:
        journal, batches = Journal(folder), in_order(detector, len(images))
        batches = journal.missing(batches)
        share = partial(_answer, detector, images, question, work.features, journal, batches)
        run_together(share, work.processes if len(batches) > 1 else 1)
        return journal.whole(len(images))


def _answer(
    detector: Detector,
    images: ImageSet,
    question: Question,
    features: Path | None,
    journal: Journal,
    batches: list[list[int]],
    team: Team,
) -> None:
    """Whole batches are dealt out, so an image has the same company however many take part."""
    own, q = batches[team.rank :: team.size], question

    def values() -> Iterator[Values]:
        asked = q.needs, q.passes, q.seed, q.for_ap
        return map(q.reduce, gather(on_best_device(detector), images, *asked, own, features))

    journal.record(own, values(), quiet=team.rank > 0)


def predict(detector: Detector, images: ImageSet, work: Workspace) -> tuple[Predictions, float]:
    """The detections that AP is measured on, and the seconds that they took."""
    found, seconds = survey(detector, images, Question(_boxes, Need.DETECTIONS, for_ap=True), work)
    return Predictions.of_columns(images.ids, found), seconds


def _boxes(evidence: Evidence) -> Values:
    (found,) = evidence.samples
    return [found.boxes, found.classes, found.scores]
