"""A pool in order of preference, by a file of detections, a model, or the pictures alone."""

from dataclasses import dataclass, replace
from pathlib import Path

from aldet.acquisition.gain import classes_and_scores
from aldet.acquisition.rounds import Order, Round
from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.acquisition.table import SCORE
from aldet.datasets.classes import ClassList
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.raw import Notes, RawBox
from aldet.detectors.model import FOR_AP, Model
from aldet.detectors.protocol import Predictor
from aldet.labelling.boxes import named_boxes
from aldet.labelling.from_file import DetectionFile
from aldet.labelling.history import History
from aldet.labelling.labelled import TrainingSet, counted_boxes, training_set
from aldet.labelling.models import ModelChoice, get_model, get_pretrained
from aldet.labelling.notes import LiveNotes
from aldet.labelling.pool import MOST_CHECKED, Pool
from aldet.labelling.spreading import spread
from aldet.records.boxes import Floats
from aldet.records.budget import Budget
from aldet.records.errors import AldetError, first_few
from aldet.records.evidence import Need
from aldet.records.images import ImageSet
from aldet.round.checks import check_selection
from aldet.round.model_classes import ModelClasses
from aldet.round.ordering import ranked
from aldet.round.scoring import Measured, Scoring
from aldet.runtime.progress import track

MOST_LISTED = 80  # classes in a note: all of COCO's
BY_LOT = (
    "Of the classes seen so far, none is rare, so the batch is drawn at random. "
    "When you pay by the box, choosing then does more harm than good."
)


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
    confidences: dict[str, Floats]  # of each image's detections, if the strategy has kept them

    def predict(self, images: ImageSet, doing: str) -> dict[str, list[RawBox]]:
        """Each image's boxes by its name. Without a detector, it is empty."""
        if not self.source:
            return {}
        images = images.only(sorted(images.ids))  # so that a video is read forwards
        found = track(self.source.evidence(images, FOR_AP), doing, len(images))
        names = self.classes.names
        return {
            image.id: named_boxes(self.classes.detections(seen.samples[0]), names, image)
            for image, seen in zip(images.images, found, strict=True)
        }


def rank(
    scorer: Scorer,
    pool: Pool,
    history: History,
    declared: ClassList,
    budget: Budget,
    notes: LiveNotes,
    work: Path,
) -> Ranking:
    """Unfinished work waits in `work`."""
    choice, strategy = scorer.model, find_strategy(scorer.strategy or "recommended")
    labelled, utility, rounds = TrainingSet.empty(), strategy.utility, history.training
    given = scorer.detections or choice.model or choice.detector
    if choice.detector and not rounds:
        raise AldetError("--detector needs --labels to train on. Give a trained one as --model.")
    by_picture = utility.needs == Need.PICTURE and budget.images is not None
    source: Predictor | None = None  # of the evidence that the strategy reads
    pretrained, method = None, None
    if scorer.detections:
        all_opened = len(pool.paths) <= MOST_CHECKED or Need.PICTURE in utility.needs
        images = pool.readable() if all_opened else pool.unopened()
        held_out = {frame.path: key for key, frame in history.held_out.items() if frame.path}
        source = file = DetectionFile.read(
            scorer.detections, pool, history.rounds, declared, scorer.reading, notes, held_out
        )
        method = _method_of_file(strategy, scorer.detections, file, pool, notes)
        classes = ModelClasses.same(file.classes)
        offered = list(dict.fromkeys([*file.declared, *file.classes]))
    elif not given and (not rounds or by_picture):
        strategy = find_strategy(scorer.strategy or "diversity")
        # A backbone that has learnt no class still gives embeddings.
        reads_boxes = strategy.utility.of_detector not in Need.EMBEDDING
        if declared.names and not rounds:
            served = strategy if reads_boxes else find_strategy("random")
            pretrained = get_pretrained(choice, served, declared.names)
            _tell_known(declared.names, pretrained[1].known if pretrained else [], notes)
        if not pretrained and (reads_boxes or budget.images is None):
            raise _no_detector(strategy, budget)
        images, classes, offered = pool.readable(), ModelClasses.same([]), []
        if pretrained and reads_boxes:
            source, classes = pretrained
        elif strategy.utility.asks_model:
            source, _ = get_model(choice, strategy, labelled, images, [], notes, work)
    else:
        images = pool.readable()
        if rounds and (utility.reads_labelled or not choice.model):
            labelled = training_set(rounds, declared.names, notes)
            labelled = replace(labelled, images=pool.on_scale(labelled.images))
        notes.tell()
        source, classes = get_model(
            choice, strategy, labelled, images, declared.names, notes, work, utility.asks_model
        )
        offered = classes.names
        if not choice.model:
            new = [name for name in declared.names if not declared.boxes[name]]
            _tell_known(new, _known_to_prior(source), notes)

    notes.tell()
    labels = labelled.labels.all_targets() or counted_boxes(rounds, classes.names)
    now = Round(budget, max(1, len(classes.names)), labels, choice.seed)
    matched = None if classes.unchanged else classes
    scoring = Scoring(strategy, source, choice.score, choice.scratch(work), matched)
    scored = scoring.score(images, labelled.images, now)
    order = scoring.run_selector(scored, images, now) if isinstance(scored, Measured) else scored
    if isinstance(order, Order) and order.by_lot:
        method = "random"
        notes.tell(BY_LOT)
    scores = ranked(images.ids, order, choice.selection, choice.seed)
    scores = spread(scores, pool.frames, now.count)
    if pretrained:
        source, classes = pretrained
    if not (scorer.detections or classes.names):
        source = None
    confidences = {}
    if isinstance(scored, Measured) and strategy.utility.measures == [classes_and_scores]:
        confidences = {name: v[:, SCORE] for name, v in zip(images.ids, scored.pool, strict=True)}
    return Ranking(method or strategy.name, scores, offered, source, classes, confidences)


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


def _no_detector(strategy: Strategy, budget: Budget) -> AldetError:
    what = strategy.name if budget.images else "scores or a budget in boxes"
    return AldetError(
        f"It takes a detector to give {what}. Add --labels, --model or --detections, or --classes "
        "with a class that the pretrained detector knows."
    )


def _known_to_prior(model: Model) -> list[str]:
    """The classes that the default detector's prior helps with. Other detectors have no prior."""
    trust = model.checkpoint.config.get("trust", [])
    return [name for name, share in zip(model.classes, trust, strict=False) if share]


def _tell_known(new: list[str], known: list[str], notes: LiveNotes) -> None:
    """Which of the classes without a labelled box get pre-labels all the same."""
    if helped := [name for name in new if name in known]:
        notes.tell(f"Pre-labels from the pretrained detector: {_listed(helped)}")
    if others := [name for name in new if name not in known]:
        notes.tell(f"No pre-labels until some are labelled: {_listed(others)}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more
