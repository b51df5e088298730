"""A network's training data and loss, as the loop takes them."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.features import weights_digest
from aldet.detectors.networks.augment import augment, distort_and_crop
from aldet.detectors.networks.backbones import Body, Size
from aldet.detectors.networks.inputs import pixels_of, stream
from aldet.detectors.networks.network import Network, Target
from aldet.detectors.networks.settings import NetworkTraining
from aldet.detectors.networks.stored import stored_bodies
from aldet.runtime.device import pinned
from aldet.training.job import TrainingJob
from aldet.training.loop import Objective, train

MEMORY_LIMIT = 4 * 2**30  # bytes of pixels that are kept between epochs

Inputs = tuple[Body | list[Tensor], list[Size], list[Target]]


def train_network(network: Network, job: TrainingJob) -> None:
    network.body.freeze(job.settings.frozen)
    identity = repr([network.settings, weights_digest(network)])
    train(NetworkObjective(network, job), job, identity)


class NetworkObjective(Objective):
    def __init__(self, network: Network, job: TrainingJob) -> None:
        super().__init__()
        self.network, self.job = network, job
        self.settings: NetworkTraining = job.settings

    def inputs(self, batches: list[list[int]]) -> Iterator[Inputs]:
        known = [self._target(index) for index in range(len(self.job.images))]
        for batch, given in zip(batches, self._given(batches), strict=True):
            yield given, [known[i][0] for i in batch], [known[i][1] for i in batch]

    def forward(self, inputs: Inputs, rng: np.random.Generator, progress: float) -> Tensor:
        (given, sizes, targets), network, changes = inputs, self.network, self.settings.augment
        if isinstance(given, list):
            pixels = [image.to(network.device, non_blocking=True) for image in given]
            if changes.ssd:
                pairs = list(map(distort_and_crop, pixels, targets, sizes, strict=True))
                pixels, targets = [image for image, _ in pairs], [target for _, target in pairs]
            given = network.body_features([augment(x, changes, rng) for x in pixels])
        return network.loss(given, sizes, targets, self.settings, progress)

    def _given(self, batches: list[list[int]]) -> Iterator[Body | list[Tensor]]:
        """Each batch's backbone maps where those cannot change, and else its pixels."""
        network, images, settings = self.network, self.job.images, self.settings
        if settings.fixed_features:
            return stored_bodies(network, images, batches)
        zoom = 2 if settings.augment.ssd else 1  # a crop is enlarged, so it needs the detail
        needed = 3 * zoom**2 * math.prod(network.canvas) * len(images) * settings.processes
        if needed > MEMORY_LIMIT:
            return stream(network, images, batches, zoom)
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            read = partial(pixels_of, network, images, zoom=zoom)
            decoded = list(threads.map(read, range(len(images))))
        return ([pinned(decoded[index]) for index in batch] for batch in batches)

    def _target(self, index: int) -> tuple[Size, Target]:
        """An image's size on the canvas, and its boxes and classes as torchvision takes them."""
        image, labels = self.job.images.images[index], self.job.labels
        height, width = self.network.size_for(image.width, image.height)
        scale, (boxes, classes) = (
            [width / image.width, height / image.height] * 2,
            labels.targets(index),
        )
        return (height, width), {
            "boxes": torch.from_numpy((boxes * scale).astype(np.float32)),
            "labels": torch.from_numpy(classes.astype(np.int64) + 1),  # 0 is background
            "ignored": torch.from_numpy((labels.ignored(index) * scale).astype(np.float32)),
        }
