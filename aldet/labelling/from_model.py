"""Ranking a pool with a model of our own: the study's training and scoring, on a user's files."""

from pathlib import Path

import numpy as np

from aldet.acquisition.diversity import diverse_order
from aldet.acquisition.selection import lots
from aldet.acquisition.strategies import Strategy
from aldet.datasets.raw import RawBox
from aldet.detectors.embeddings import embed
from aldet.detectors.faster_rcnn import Detector, on_best_device
from aldet.detectors.inference import detect
from aldet.detectors.pretrained import fetch, start
from aldet.labelling.labelled import TrainingSet
from aldet.labelling.ranking import Ranking, best_first
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings, ScoreSettings
from aldet.study.check import check_sampling
from aldet.study.preset import preset_settings
from aldet.study.score import score_images
from aldet.study.settings import Settings
from aldet.study.sizing import has_gpu, recipe
from aldet.training.loop import fit

EMBEDDING = {"image_size": [224, 224], "strides": [16, 32]}


def settings_for(labelled: TrainingSet) -> Settings:
    return preset_settings("custom", recipe(labelled.frames, len(labelled.frames), has_gpu()))


def train(labelled: TrainingSet, settings: Settings, weights: Path, seed: int) -> Detector:
    detector = _pretrained(settings.model, labelled.labels.class_names, weights, seed)
    fit(detector, labelled.images, labelled.labels, settings.train, seed)
    return detector


def rank_by_model(
    detector: Detector, pool: ImageSet, strategy: Strategy, settings: ScoreSettings, seed: int
) -> Ranking:
    def predict(images: ImageSet) -> list[list[RawBox]]:
        return [
            [
                RawBox(detector.class_names[index], tuple(corners), score=score)
                for index, corners, score in zip(
                    found.classes, found.boxes.tolist(), found.scores.tolist(), strict=True
                )
            ]
            for found in detect(detector, images)
        ]

    if strategy.utility.needs:
        check_sampling(strategy, detector.settings, settings)
        scores = score_images(strategy, detector, pool, settings, seed)
    else:
        scores = lots(pool.ids, seed)
    return Ranking(strategy.name, best_first(scores, seed), scores, detector.class_names, predict)


def rank_by_diversity(
    pool: ImageSet, count: int, settings: Settings | None, weights: Path, seed: int
) -> Ranking:
    model = (settings or preset_settings("custom", {"model": EMBEDDING})).model
    embeddings = embed(_pretrained(model, ["any"], weights, seed), pool)
    order, names = diverse_order(embeddings, count, np.random.default_rng(seed)), pool.ids
    return Ranking("diversity", [names[index] for index in order], {}, [], None)


def _pretrained(model: ModelSettings, classes: list[str], weights: Path, seed: int) -> Detector:
    return on_best_device(start(model, classes, fetch(model, weights), seed))
