"""Ranking a pool with a model of our own: the study's training and scoring, on a user's files."""

from pathlib import Path

import numpy as np

from aldet.acquisition.diversity import diverse_order
from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import Strategy
from aldet.datasets.raw import RawBox
from aldet.detectors.families import families_giving, find_family
from aldet.detectors.model import Model, detector_for
from aldet.detectors.predict import reduce_evidence
from aldet.detectors.sizing import DataProfile
from aldet.labelling.labelled import TrainingSet
from aldet.labelling.ranking import Ranking, best_first
from aldet.records.evidence import Evidence, Need, Request
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.round.checks import check_model
from aldet.round.model_classes import ModelClasses
from aldet.runtime.journal import Values
from aldet.runtime.scratch import Scratch
from aldet.study.preset import preset_settings
from aldet.study.scoring import Scoring
from aldet.study.settings import Settings
from aldet.training.job import TrainingJob

EMBEDDING = {"image_size": [224, 224], "strides": [16, 32]}


def settings_for(labelled: TrainingSet, strategy: Strategy) -> Settings:
    detector = families_giving(strategy.utility.of_detector)[0]
    sizes = [(image.width, image.height) for image in labelled.images.images]
    sized = find_family(detector).recipe(DataProfile.of(sizes, labelled.labels, len(sizes)))
    return preset_settings("custom", sized, {"model": {"detector": detector}})


def train(
    labelled: TrainingSet,
    strategy: Strategy,
    settings: Settings,
    weights: Path,
    seed: int,
    work: Path,
) -> Model:
    model = strategy.model_settings(settings.model)
    job = TrainingJob(
        labelled.images, labelled.labels, settings.train, seed, seed, None, Scratch(work)
    )
    return Model.train(model, detector_for(model).pretrained(weights), job)


def rank_by_model(
    scoring: Scoring, classes: ModelClasses, pool: ImageSet, labelled: ImageSet, now: Round
) -> Ranking:
    model, strategy = scoring.model, scoring.strategy
    assert model

    def predict(images: ImageSet) -> list[list[RawBox]]:
        return [
            [
                RawBox(classes.names[index], tuple(corners), score=score)
                for index, corners, score in zip(
                    found.classes, found.boxes.tolist(), found.scores.tolist(), strict=True
                )
            ]
            for found in map(classes.detections, model.detect(images))
        ]

    check_model(strategy, model.detector.settings, scoring.settings)
    scores, seed = scoring.scores(pool, labelled, now), now.seed
    return Ranking(strategy.name, best_first(scores, seed), scores, classes.names, predict)


def rank_by_diversity(
    pool: ImageSet, count: int, settings: Settings | None, weights: Path, seed: int, work: Scratch
) -> Ranking:
    settings = settings or preset_settings("custom", {"model": EMBEDDING})
    job = TrainingJob(pool.only([]), Labels.empty([]), settings.train, init_seed=seed)
    model = Model.train(settings.model, detector_for(settings.model).pretrained(weights), job)
    embeddings: np.ndarray = np.concatenate(
        reduce_evidence(model, pool, Request(Need.EMBEDDING), _embedding, work)[0]
    )
    order, names = diverse_order(embeddings, count, np.random.default_rng(seed)), pool.ids
    return Ranking("diversity", [names[index] for index in order], {}, [], None)


def _embedding(evidence: Evidence) -> Values:
    assert evidence.embedding is not None
    return [evidence.embedding[None]]
