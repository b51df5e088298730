"""Deciding what ranks the pool: a file of detections, a saved model, a new one, or diversity."""

from dataclasses import dataclass
from pathlib import Path

from aldet.acquisition.selection import lots
from aldet.acquisition.strategies import find_strategy
from aldet.datasets.raw import Notes
from aldet.datasets.recognise import RawData
from aldet.labelling.from_file import rank_from_file
from aldet.labelling.labelled import training_set
from aldet.labelling.pool import Pool
from aldet.labelling.ranking import Ranking, best_first
from aldet.records.errors import AldetError
from aldet.study.check import check_recipe
from aldet.study.preset import preset_settings
from aldet.study.settings import load_settings

MOST_CHECKED = 10_000  # with detections, a larger pool's images are opened only once they are due
MOST_ORDERED = 5000  # by a greedy strategy, when the batch's size is not known


@dataclass(frozen=True)
class Scorer:
    """The user's choices. Without detections or a model, one is trained on the labels."""

    detections: Path | None
    model: Path | None
    strategy: str | None
    params: Path | None
    seed: int

    def __post_init__(self) -> None:
        if self.detections and self.model:
            raise AldetError("Give --detections or --model, and not both.")
        if not 0 <= self.seed < 2**32:
            raise AldetError(f"The seed is {self.seed}. Give one from 0 to {2**32 - 1}.")


def rank(
    scorer: Scorer,
    pool: Pool,
    rounds: list[RawData],
    count: int | None,
    notes: Notes,
    keep: Path | None,
) -> Ranking:
    """`count` is the batch's size, if it is known. A new model is saved as `keep`."""
    seed = scorer.seed
    strategy = find_strategy(scorer.strategy or ("entropy" if scorer.detections else "bald"))
    if scorer.detections:
        if len(pool.paths) <= MOST_CHECKED:
            pool.readable()
        labels = rounds[0] if rounds else None
        return rank_from_file(scorer.detections, pool, strategy, labels, seed, notes)

    settings = load_settings(scorer.params) if scorer.params else None
    if settings and not scorer.model:
        check_recipe(strategy, settings)
    weights = (scorer.params or Path()).parent / "weights"
    if (
        not rounds
        and not scorer.model
        and (count is None or (scorer.strategy and strategy.utility.needs))
    ):
        what = "scores or a budget in boxes" if count is None else strategy.name
        raise AldetError(
            f"It takes a detector to give {what}. Add --labels, --model or --detections."
        )
    images = pool.readable()
    if not rounds and not scorer.model and scorer.strategy:
        scores = lots(images.ids, seed)
        return Ranking(strategy.name, best_first(scores, seed), scores, [], None)

    from aldet.detectors.checkpoint import load_detector, save_detector  # these import torch
    from aldet.labelling import from_model

    needed = rounds and (strategy.utility.reads_labelled or not scorer.model)
    labelled = training_set(rounds, notes) if needed else None
    if scorer.model:
        detector = load_detector(scorer.model)
        model = detector.settings
        suited = model.head if model.head != "plain" else "bald" if model.dropout else "entropy"
        strategy = find_strategy(scorer.strategy or suited)
    elif labelled:
        settings = settings or from_model.settings_for(labelled, strategy)
        detector = from_model.train(labelled, strategy, settings, weights, seed)
        boxes = f"{len(labelled.labels.boxes):,} boxes"
        notes.assumed[f"images with {boxes} trained the model"] = len(labelled.images)
        if keep:
            save_detector(keep, detector)
    else:
        assert count
        return from_model.rank_by_diversity(images, count, settings, weights, seed)
    sampling = (settings or preset_settings("custom")).score
    known = labelled.images if labelled else images.only([])
    return from_model.rank_by_model(
        detector, images, known, count or MOST_ORDERED, strategy, sampling, seed
    )
