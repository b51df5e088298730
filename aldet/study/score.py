"""Scoring the pool. Only the labels that have been paid for are within reach of this step."""

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.detectors.model import Model
from aldet.records.budget import Budget
from aldet.records.checkpoint import Checkpoint
from aldet.records.files import load, save
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.round.scoring import Measured, Scoring
from aldet.study.folder import Scores, Stop, Study, say
from aldet.training.job import TrainingJob


def score(study: Study, cycle: int) -> None:
    study.clear_other_scratch("score", cycle)
    scores, values, strategy = Scores({}, 0.0), Measured([], []), strategy_of(study, cycle)
    if not cycle or not load(study.stop_file(cycle - 1), Stop).reason:
        scores, values = score_pool(study, cycle, strategy)
    save(study.scores_file(cycle), scores)
    values.save(study.values_file(cycle))
    if cycle and (count := len(scores.scores or values.pool)):
        say(cycle, f"scored {count:,} images by {strategy.name} in {scores.seconds:.1f} s")


def score_pool(study: Study, cycle: int, strategy: Strategy) -> tuple[Scores, Measured]:
    """A strategy with a selector leaves values, and any other leaves scores."""
    scoring, pool, labelled, now = open_round(study, cycle, strategy)
    scored = scoring.score(pool, labelled, now)
    if isinstance(scored, Measured):
        return Scores({}, scoring.seconds), scored
    scores = dict(zip(pool.ids, scored.tolist(), strict=True))
    return Scores(scores, scoring.seconds), Measured([], [])


def strategy_of(study: Study, cycle: int) -> Strategy:
    settings = study.settings
    if not cycle and settings.acquire.first_by == "random":
        return find_strategy("random")
    return find_strategy(settings.utility, settings.aggregation)


def open_round(
    study: Study, cycle: int, strategy: Strategy
) -> tuple[Scoring, ImageSet, ImageSet, Round]:
    """How a cycle scores, the images that it chooses from, the labelled ones, and its budget."""
    settings, acquire, images = study.settings, study.settings.acquire, study.images("pool")
    amount, labels = float(acquire.total(cycle)), Labels.empty(study.split("pool").classes)
    if cycle:
        labels = study.labels(cycle - 1)
        amount -= study.labelled(cycle - 1).spent
    if settings.stop.images and acquire.unit == "images":
        amount = min(amount, settings.stop.images - len(labels.ids))
    pool, labelled = images.without(labels.ids), images.only(labels.ids)
    if acquire.near is not None:
        digests = {image.digest for image in labelled.images}
        pool = pool.without([image.id for image in pool.images if image.digest in digests])
    budget, seed = Budget(amount, acquire.prices), study.seed(cycle, "score")
    now = Round(budget, len(labels.class_names), labels.all_targets(), seed)
    model = scoring_model(study, cycle) if strategy.utility.asks_model else None
    scoring = Scoring(strategy, model, settings.score, study.scratch("score", cycle))
    return scoring, pool, labelled, now


def scoring_model(study: Study, cycle: int) -> Model:
    """The previous cycle's model, or the pretrained one for the first batch."""
    if cycle:
        return Model.open(study.model_file(cycle - 1))
    images, labels = study.images("pool").only([]), Labels.empty(study.split("pool").classes)
    job = TrainingJob(images, labels, study.settings.train, init_seed=study.seed(0, "start"))
    start = Checkpoint.load(study.built("pretrained.safetensors"))
    return Model.train(study.model_settings(), start, job)
