"""Scoring the pool. Only the labels that have been paid for are within reach of this step."""

from typing import TYPE_CHECKING

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import Strategy, find_strategy
from aldet.records.budget import Budget
from aldet.records.files import load, save
from aldet.study.folder import Scores, Stop, Study, say
from aldet.study.scoring import Scoring

if TYPE_CHECKING:  # torch takes seconds to import, and random sampling needs none of it
    from aldet.detectors.base import Detector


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
    scoring = Scoring(strategy, detector, settings.score, study.workspace("score", cycle))
    return Scores(scoring.scores(pool.without(ids), pool.only(ids), now), scoring.seconds)


def scoring_model(study: Study, cycle: int) -> "Detector":
    """The previous cycle's model, or the pretrained one for the first batch."""
    from aldet.detectors.base import on_best_device
    from aldet.detectors.checkpoint import load_detector, load_weights
    from aldet.detectors.pretrained import start

    if cycle:
        return load_detector(study.model_file(cycle - 1))
    weights, seed = load_weights(study.built("pretrained.safetensors")), study.seed(0, "start")
    model, classes = study.design(), study.split("pool").classes
    first, *peers = (start(model, classes, weights, seed + n) for n in range(model.members))
    first.peers.extend(peers)
    return on_best_device(first)
