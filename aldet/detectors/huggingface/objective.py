"""Fine-tuning a transformers detector with its own loss, in our loop."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.features import weights_digest
from aldet.detectors.foreign.examples import Example, example
from aldet.detectors.foreign.head import Head
from aldet.detectors.foreign.settings import MOST_DETECTIONS, ForeignSettings
from aldet.detectors.huggingface.inputs import Inputs
from aldet.detectors.huggingface.network import (
    checkpoint_of,
    has_softmax,
    queries,
    stored_config,
    with_head,
)
from aldet.detectors.huggingface.predictor import train_but_norms
from aldet.detectors.sizing import most_detections
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.runtime.ahead import batches_ahead
from aldet.runtime.device import sent
from aldet.training.job import TrainingJob
from aldet.training.loop import Objective, train


def fine_tune(settings: ForeignSettings, start: Checkpoint, job: TrainingJob) -> Checkpoint:
    classes, config = job.labels.class_names, stored_config(start)
    if most_detections(job.labels, queries(config)) > queries(config):
        print(f"Some images hold more than the {queries(config)} objects that this model can find.")
    head = Head.plan(start, classes, settings.class_map, has_softmax(config))
    network = with_head(start, head, job.init_seed)
    for name, parameter in network.named_parameters():
        if ".backbone." in name:
            parameter.requires_grad_(not job.settings.freeze_backbone)
    inputs = Inputs(start, network, settings.image_size)
    objective = HubObjective(network, inputs, job, head, pretrained=bool(start.weights))
    train(objective, job, repr([settings, start.config, head, weights_digest(network)]))
    most = most_detections(job.labels, MOST_DETECTIONS)
    learnt = {"row_classes": head.row_classes, "max_detections": most}
    return checkpoint_of(network, classes, start.config | learnt)


class HubObjective(Objective):
    def __init__(
        self, network: Any, prepare: Inputs, job: TrainingJob, head: Head, pretrained: bool
    ) -> None:
        super().__init__()
        self.network, self.prepare, self.job = network, prepare, job
        self.head, self.pretrained = head, pretrained

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if mode and self.pretrained:  # a few images would spoil the norms' statistics
            train_but_norms(self.network)
        return self

    def inputs(self, batches: list[list[int]]) -> Iterator[list[Example]]:
        return batches_ahead(self._example, batches, torch.get_num_threads())

    def forward(self, inputs: list[Example], rng: np.random.Generator, progress: float) -> Tensor:
        images = [torch.from_numpy(each.pixels).permute(2, 0, 1) for each in inputs]
        arguments, frames = self.prepare.batch(images)
        labels = list(map(_labels, inputs, frames, strict=True))
        try:
            loss: Tensor = self.network(**arguments, labels=labels).loss
        except ValueError as error:  # the matcher refuses boxes and scores that are not finite
            cause = str(error).partition("\n")[0]
            raise AldetError(f"Training failed ({cause}). Lower train.lr and run again.") from error
        # Processes wait for every gradient, and an image without objects leaves some out.
        return loss + 0 * sum(each.sum() for each in self.parameters() if each.requires_grad)

    def _example(self, index: int) -> Example:
        images = self.job.images
        pixels = self.prepare.pixels(images.root, images.images[index])
        return example(self.job, index, pixels, self.head.row_classes)


def _labels(given: Example, frame: Tensor) -> dict[str, Tensor]:
    height, width, _ = given.pixels.shape
    boxes = torch.from_numpy(given.boxes * [width, height, width, height]) / frame
    rows = torch.from_numpy(given.rows)
    return {"class_labels": sent(rows), "boxes": sent(boxes.float())}
