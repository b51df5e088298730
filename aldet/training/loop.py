"""Training one model."""

import math

import numpy as np
import torch

from aldet.detectors.backbones import freeze
from aldet.detectors.base import Detector, on_best_device
from aldet.detectors.pretrained import Weights, start
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.records.progress import track
from aldet.records.sections import ModelSettings, TrainSettings
from aldet.training.batches import examples, plan
from aldet.training.optimisers import learning_rate, make_optimiser


def train_model(
    model: ModelSettings,
    weights: Weights,
    images: ImageSet,
    labels: Labels,
    settings: TrainSettings,
    seeds: tuple[int, int],
) -> tuple[Detector, list[float]]:
    """A model from the starting weights, and its losses. `seeds` start it and train it.

    An ensemble's first member is the very model that the same seeds give without one.
    """
    members, losses = [], []
    for n in range(model.members):
        members.append(on_best_device(start(model, labels.class_names, weights, seeds[0] + n)))
        losses.append(fit(members[-1], images, labels, settings, seeds[1] + n))
    members[0].peers.extend(members[1:])
    return members[0], losses[0]


def fit(
    detector: Detector, images: ImageSet, labels: Labels, settings: TrainSettings, seed: int
) -> list[float]:
    """Train in place, and return the loss of every step."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)  # dropout and torchvision's samplers draw from the global generator
    detector.train()
    freeze(detector.body, settings.frozen)
    optimiser = make_optimiser(detector.parameters(), settings)

    batches = plan(len(images), settings, rng)
    steps, history = len(batches), []
    feed = examples(detector, images, labels, batches, settings.augment, rng)
    for step, (body, sizes, targets) in enumerate(track(feed, "training", steps, "step")):
        loss = detector.loss(body, sizes, targets, settings, step / steps)
        history.append(loss.item())
        if not math.isfinite(history[-1]):
            raise _diverged(f"The loss became {history[-1]} at step {step + 1}")
        loss.backward()
        if settings.max_norm:
            torch.nn.utils.clip_grad_norm_(optimiser.parameters, settings.max_norm)
        optimiser.step(learning_rate(settings, step, steps))
    if not all(parameter.isfinite().all() for parameter in optimiser.parameters):
        raise _diverged("The weights stopped being finite in the last step")
    return history


def _diverged(what: str) -> AldetError:
    return AldetError(f"{what}, so no model was saved. Lower train.lr and run again.")
