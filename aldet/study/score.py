"""Scoring the pool. Only the labels that have been paid for are within reach of this step."""

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.detectors.model import Model
from aldet.records.budget import Budget
from aldet.records.checkpoint import Checkpoint
from aldet.records.files import load, save
from aldet.records.labels import Labels
from aldet.study.folder import Scores, Stop, Study, say
from aldet.study.scoring import Scoring
from aldet.training.job import TrainingJob


def score(study: Study, cycle: int) -> None:
    if load(study.stop_file(cycle - 1), Stop).reason:
        save(study.scores_file(cycle), Scores({}, 0.0))
        return
    strategy = find_strategy(study.settings.utility, study.settings.aggregation)
    scores = score_pool(study, cycle, strategy)
    save(study.scores_file(cycle), scores)
    say(cycle, f"scored {len(scores.scores):,} images by {strategy.name} in {scores.seconds:.1f} s")


def score_pool(study: Study, cycle: int, strategy: Strategy) -> Scores:
    settings, acquire = study.settings, study.settings.acquire
    amount, ids, paid = float(acquire.total(cycle)), [], []
    if cycle:
        labels = study.paid(cycle - 1)
        ids, paid = labels.ids, [labels.targets(index) for index in range(len(labels.ids))]
        amount -= study.labelled(cycle - 1).spent
    if settings.stop.images and acquire.unit == "images":
        amount = min(amount, settings.stop.images - len(ids))
    classes, pool = len(study.split("pool").classes), study.images("pool")
    now = Round(Budget(amount, acquire.prices), classes, paid, study.seed(cycle, "score"))
    detector = scoring_model(study, cycle) if strategy.utility.asks_model else None
    scoring = Scoring(strategy, detector, settings.score, study.scratch("score", cycle))
    return Scores(scoring.scores(pool.without(ids), pool.only(ids), now), scoring.seconds)


def scoring_model(study: Study, cycle: int) -> Model:
    """The previous cycle's model, or the pretrained one for the first batch."""
    if cycle:
        return Model.open(study.model_file(cycle - 1))
    images, labels = study.images("pool").only([]), Labels.empty(study.split("pool").classes)
    job = TrainingJob(images, labels, study.settings.train, init_seed=study.seed(0, "start"))
    return Model.train(
        study.model_settings(), Checkpoint.load(study.built("pretrained.safetensors")), job
    )
