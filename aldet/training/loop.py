"""Training one model."""

import math

import numpy as np
import torch

from aldet.detectors.faster_rcnn import Detector
from aldet.detectors.trunk import freeze
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.records.progress import track
from aldet.records.sections import TrainSettings
from aldet.training.batches import body_features, plan, targets
from aldet.training.ranger import Ranger


def fit(
    detector: Detector, images: ImageSet, labels: Labels, settings: TrainSettings, seed: int
) -> list[float]:
    """Train in place, and return the loss of every step."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)  # dropout and torchvision's samplers draw from the global generator
    detector.train()
    detector.set_training_samples(settings.proposals, settings.rois)
    freeze(detector.backbone.body, settings.frozen)
    optimiser = Ranger(detector.parameters(), settings.eps, settings.beta2)

    batches = plan(len(images), settings, rng)
    sizes, boxes = targets(detector, images, labels)
    features = body_features(detector, images, batches, settings.augment, rng)
    history: list[float] = []
    for batch, body in track(zip(batches, features, strict=True), "training", len(batches), "step"):
        losses = detector.losses(body, [sizes[i] for i in batch], [boxes[i] for i in batch])
        loss = torch.stack(list(losses.values())).sum()
        history.append(loss.item())
        if not math.isfinite(history[-1]):
            raise _diverged(f"The loss became {history[-1]} at step {len(history)}")
        loss.backward()
        optimiser.step(learning_rate(settings, optimiser.steps / len(batches)))
    if not all(parameter.isfinite().all() for parameter in optimiser.parameters):
        raise _diverged("The weights stopped being finite in the last step")
    return history


def learning_rate(settings: TrainSettings, progress: float) -> float:
    """No warm-up is needed: RAdam's rectifier is one."""
    if settings.schedule == "cosine":
        return settings.lr * (1 + math.cos(math.pi * progress)) / 2
    return settings.lr


def _diverged(what: str) -> AldetError:
    return AldetError(f"{what}, so no model was saved. Lower train.lr and run again.")
