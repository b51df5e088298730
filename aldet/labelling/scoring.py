"""Deciding what ranks the pool: a file of detections, a saved model, a new one, or diversity."""

from dataclasses import dataclass, replace
from pathlib import Path

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import find_strategy
from aldet.datasets.classes import ClassList
from aldet.datasets.detections import DetectionOptions
from aldet.datasets.raw import Notes
from aldet.datasets.recognise import RawData
from aldet.detectors.model import Model
from aldet.labelling import from_model
from aldet.labelling.from_file import rank_from_file
from aldet.labelling.labelled import training_frames, training_set
from aldet.labelling.pool import MOST_CHECKED, Pool
from aldet.labelling.ranking import Ranking, best_first, paid_for
from aldet.records.budget import Budget
from aldet.records.errors import AldetError
from aldet.records.evidence import Need
from aldet.round.checks import check_training
from aldet.round.model_classes import ModelClasses
from aldet.runtime.scratch import Scratch
from aldet.study.preset import preset_settings
from aldet.study.scoring import Scoring
from aldet.study.settings import load_settings


@dataclass(frozen=True)
class Scorer:
    """The user's choices. Without detections or a model, one is trained on the labels."""

    detections: Path | None
    model: Path | None
    strategy: str | None
    params: Path | None
    seed: int
    reading: DetectionOptions

    def __post_init__(self) -> None:
        if self.detections and self.model:
            raise AldetError("Give --detections or --model, and not both.")
        if not 0 <= self.seed < 2**32:
            raise AldetError(f"The seed is {self.seed}. Give one from 0 to {2**32 - 1}.")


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
    seed, strategy = scorer.seed, find_strategy(scorer.strategy or "recommended")
    by_picture = strategy.utility.needs == Need.PICTURE
    if scorer.detections and by_picture:  # the file gives only the pre-labels and the costs
        alone = replace(scorer, detections=None)
        ranking = rank(alone, pool, [], declared, Budget(1), notes, work, None)
        unscored = replace(scorer, strategy="random")
        by_lot = rank(unscored, pool, rounds, declared, budget, notes, work, None)
        return replace(ranking, classes=by_lot.classes, predict=by_lot.predict)
    if scorer.detections:
        if len(pool.paths) <= MOST_CHECKED:
            pool.readable()
        return rank_from_file(
            scorer.detections, pool, strategy, rounds, declared, scorer.reading, budget, seed, notes
        )

    settings = load_settings(scorer.params) if scorer.params else None
    if settings and not scorer.model:
        check_training(strategy, settings.model, settings.train, settings.score)
    weights = (scorer.params or Path()).parent / "weights"
    bare = not scorer.model and (not rounds or (by_picture and budget.images is not None))
    if bare and (budget.images is None or (scorer.strategy and strategy.utility.asks_model)):
        what = strategy.name if budget.images else "scores or a budget in boxes"
        raise AldetError(
            f"It takes a detector to give {what}. Add --labels, --model or --detections."
        )
    images, sampling = pool.readable(), (settings or preset_settings("custom")).score
    place = Scratch(work, settings.train.processes if settings else 1)
    if bare and scorer.strategy:
        now = Round(budget, 0, seed=seed)
        scores = Scoring(strategy, None, sampling, place).scores(images, images.only([]), now)
        return Ranking(strategy.name, best_first(scores, seed), scores, [], None)

    if bare:
        assert budget.images
        return from_model.rank_by_diversity(images, budget.images, settings, weights, seed, place)
    needed = rounds and (strategy.utility.reads_labelled or not scorer.model)
    labelled = training_set(rounds, declared.names, notes) if needed else None
    if labelled:
        labelled = replace(labelled, images=pool.on_scale(labelled.images))
    if scorer.model:
        detector = Model.open(scorer.model)
    else:
        assert labelled
        settings = settings or from_model.settings_for(labelled, strategy)
        detector = from_model.train(labelled, strategy, settings, weights, seed, work)
        boxes = f"{len(labelled.labels.boxes):,} boxes"
        notes.assumed[f"images with {boxes} trained the model"] = len(labelled.images)
        if keep:
            detector.checkpoint.save(keep)
    class_map = scorer.reading.class_map if scorer.model else {}
    classes = ModelClasses.of(detector.classes, declared.names, class_map, notes)
    scoring = Scoring(classes.applied_to(strategy), detector, sampling, place)
    frames = training_frames(rounds)
    known = labelled.images if labelled else images.only([])
    now = Round(budget, len(classes.names), paid_for(frames, classes.names), seed)
    return from_model.rank_by_model(scoring, classes, images, known, now)
