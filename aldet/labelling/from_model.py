"""Ranking a pool with a model of our own: the study's training and scoring, on a user's files."""

from pathlib import Path

import numpy as np

from aldet.acquisition.diversity import diverse_order
from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import Strategy
from aldet.datasets.raw import RawBox
from aldet.detectors.base import Detector, on_best_device
from aldet.detectors.embeddings import embed
from aldet.detectors.inference import detect
from aldet.detectors.pretrained import fetch, start
from aldet.labelling.labelled import TrainingSet
from aldet.labelling.model_classes import ModelClasses
from aldet.labelling.ranking import Ranking, best_first
from aldet.records.evidence import GIVES
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings
from aldet.records.workspace import Workspace
from aldet.study.check import check_model
from aldet.study.preset import preset_settings
from aldet.study.scoring import Scoring
from aldet.study.settings import Settings
from aldet.study.sizing import has_gpu, recipe
from aldet.training.loop import Lesson, train_model

EMBEDDING = {"image_size": [224, 224], "strides": [16, 32]}


def settings_for(labelled: TrainingSet, strategy: Strategy) -> Settings:
    detector = next(name for name, gives in GIVES.items() if strategy.utility.needs in gives)
    sized = recipe(labelled.frames, len(labelled.frames), has_gpu())
    return preset_settings("custom", sized, {"model": {"detector": detector}})


def train(
    labelled: TrainingSet,
    strategy: Strategy,
    settings: Settings,
    weights: Path,
    seed: int,
    work: Path,
) -> Detector:
    model, place = strategy.design(settings.model), Workspace(work, work / "features")
    lesson = Lesson(labelled.images, labelled.labels, settings.train, work=place)
    return train_model(model, fetch(model, weights), lesson, (seed, seed))[0]


def rank_by_model(
    scoring: Scoring, classes: ModelClasses, pool: ImageSet, labelled: ImageSet, now: Round
) -> Ranking:
    detector, strategy = scoring.detector, scoring.strategy
    assert detector

    def predict(images: ImageSet) -> list[list[RawBox]]:
        return [
            [
                RawBox(classes.names[index], tuple(corners), score=score)
                for index, corners, score in zip(
                    found.classes, found.boxes.tolist(), found.scores.tolist(), strict=True
                )
            ]
            for found in map(classes.detections, detect(detector, images))
        ]

    check_model(strategy, detector.settings, scoring.settings)
    scores, seed = scoring.scores(pool, labelled, now), now.seed
    return Ranking(strategy.name, best_first(scores, seed), scores, classes.names, predict)


def rank_by_diversity(
    pool: ImageSet, count: int, settings: Settings | None, weights: Path, seed: int, work: Workspace
) -> Ranking:
    model = (settings or preset_settings("custom", {"model": EMBEDDING})).model
    embeddings = embed(_pretrained(model, ["any"], weights, seed), pool, work)
    order, names = diverse_order(embeddings, count, np.random.default_rng(seed)), pool.ids
    return Ranking("diversity", [names[index] for index in order], {}, [], None)


def _pretrained(model: ModelSettings, classes: list[str], weights: Path, seed: int) -> Detector:
    return on_best_device(start(model, classes, fetch(model, weights), seed))
