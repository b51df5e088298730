"""A pool in order of preference, by a file of detections, a model, or the pictures alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.datasets.classes import ClassList
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.raw import Notes, RawBox
from aldet.datasets.recognise import RawData
from aldet.detectors.model import FOR_AP
from aldet.detectors.protocol import Predictor
from aldet.labelling.boxes import named_boxes
from aldet.labelling.from_file import DetectionFile
from aldet.labelling.labelled import TrainingSet, counted_boxes, training_set
from aldet.labelling.models import ModelChoice, get_model
from aldet.labelling.pool import MOST_CHECKED, Pool
from aldet.records.budget import Budget
from aldet.records.errors import AldetError, first_few
from aldet.records.evidence import Need
from aldet.records.images import ImageSet
from aldet.round.checks import check_selection
from aldet.round.model_classes import ModelClasses
from aldet.round.ordering import ranked
from aldet.round.scoring import Measured, Scoring


@dataclass(frozen=True)
class Scorer:
    """The user's choices. Without detections or a model, one is trained on the labels."""

    strategy: str | None
    model: ModelChoice
    detections: Path | None
    reading: DetectionOptions

    def __post_init__(self) -> None:
        if self.detections and (self.model.model or self.model.detector):
            raise AldetError("Give only one of --detections, --model and --detector.")
        check_selection(self.model.selection)
        strategy = find_strategy(self.strategy or "recommended")
        if self.detections:
            DetectionFile.check(strategy)


@dataclass(frozen=True)
class Ranking:
    method: str
    scores: dict[str, float]  # in the order in which the images are offered
    offered: list[str]  # the classes for the annotators, if the labels declare none
    source: Predictor | None  # of pre-labels and costs
    classes: ModelClasses  # of the source

    def predict(self, images: ImageSet) -> Iterator[list[RawBox] | None]:
        if not self.source:
            yield from [None] * len(images)
            return
        for image, seen in zip(images.images, self.source.evidence(images, FOR_AP), strict=True):
            yield named_boxes(self.classes.detections(seen.samples[0]), self.classes.names, image)


def rank(
    scorer: Scorer,
    pool: Pool,
    rounds: list[RawData],
    declared: ClassList,
    budget: Budget,
    notes: Notes,
    work: Path,
    keep: Path | None,
) -> Ranking:
    """Unfinished work waits in `work`. A new model is saved as `keep`."""
    choice, strategy = scorer.model, find_strategy(scorer.strategy or "recommended")
    labelled, utility = TrainingSet.empty(), strategy.utility
    given = scorer.detections or choice.model or choice.detector
    if choice.detector and not rounds:
        raise AldetError("--detector needs --labels to train on. Give a trained one as --model.")
    by_picture = utility.needs == Need.PICTURE and budget.images is not None
    source: Predictor | None = None
    method = None
    if scorer.detections:
        all_opened = len(pool.paths) <= MOST_CHECKED or Need.PICTURE in utility.needs
        images = pool.readable() if all_opened else pool.unopened()
        source = file = DetectionFile.read(
            scorer.detections, pool, rounds, declared, scorer.reading, notes
        )
        method = _method_of_file(strategy, scorer.detections, file, pool, notes)
        classes = ModelClasses.same(file.classes)
        offered = list(dict.fromkeys([*file.declared, *file.classes]))
    elif not given and (not rounds or by_picture):
        strategy = _without_detector(scorer.strategy, budget)
        images, classes, offered = pool.readable(), ModelClasses.same([]), []
        if strategy.utility.asks_model:
            source, _ = get_model(choice, strategy, labelled, images, [], notes, work)
    else:
        images = pool.readable()
        if rounds and (utility.reads_labelled or not choice.model):
            labelled = training_set(rounds, declared.names, notes)
            labelled = replace(labelled, images=pool.on_scale(labelled.images))
        predicted = images if utility.asks_model else images.only([])
        source, classes = get_model(
            choice, strategy, labelled, predicted, declared.names, notes, work
        )
        offered = classes.names
        if keep and not choice.model:
            source.checkpoint.save(keep)

    labels = labelled.labels.all_targets() or counted_boxes(rounds, classes.names)
    now = Round(budget, max(1, len(classes.names)), labels, choice.seed)
    matched = None if classes.unchanged else classes
    scoring = Scoring(strategy, source, choice.score, choice.scratch(work), matched)
    scored = scoring.score(images, labelled.images, now)
    order = scoring.run_selector(scored, images, now) if isinstance(scored, Measured) else scored
    scores = ranked(images.ids, order, choice.selection, choice.seed)
    detects = scorer.detections or classes.names
    return Ranking(method or strategy.name, scores, offered, source if detects else None, classes)


def _method_of_file(
    strategy: Strategy, path: Path, file: DetectionFile, pool: Pool, notes: Notes
) -> str:
    """Once no image with a detection is left, the choice is random, and is called so."""
    if strategy.utility.asks_model and not file.tables:
        raise AldetError(
            f"{path} has no usable detection to select by.{first_few(notes.lines())}\n"
            "Check the file, or use --strategy random."
        )
    without = len(pool.paths.keys() - file.tables.keys())
    notes.assumed["pool images have no detection, and score 0"] += without
    blind = without == len(pool.paths) and Need.PICTURE not in strategy.utility.needs
    return "random" if blind else strategy.name


def _without_detector(name: str | None, budget: Budget) -> Strategy:
    """A backbone that has learnt no class still gives embeddings."""
    strategy = find_strategy(name or "diversity")
    if budget.images is None or strategy.utility.of_detector not in Need.EMBEDDING:
        what = strategy.name if budget.images else "scores or a budget in boxes"
        raise AldetError(
            f"It takes a detector to give {what}. Add --labels, --model or --detections."
        )
    return strategy
