"""Training the head on stored features."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aldet.detectors.fewshot.head import Head, mirrored
from aldet.detectors.fewshot.losses import Truth, dense_loss, roi_loss
from aldet.detectors.fewshot.pseudo_labels import with_pseudo_labels
from aldet.detectors.fewshot.settings import FewShotSettings
from aldet.detectors.fewshot.trunk import STRIDE, Trunk
from aldet.detectors.protocol import Predictor
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need, Request
from aldet.runtime.device import best_device
from aldet.runtime.progress import track
from aldet.training.job import TrainingJob
from aldet.training.loop import Objective, train

WHITENED_ON = 100  # images
MEMORY_LIMIT = 4 * 2**30  # bytes of whitened maps that are kept between epochs
BYTES_A_PIXEL = 7  # of those maps
QUALITY_AN_OBJECT = 3  # about the sum of the confidences that its cells are taught

Example = tuple[Tensor, Tensor, Truth]  # the two whitened maps, and the labels


def new_head(
    settings: FewShotSettings, start: Checkpoint, classes: list[str], seed: int = 0
) -> Head:
    torch.manual_seed(seed)
    return Head(start.config["trunk"]["width"], max(1, len(classes)), settings.channels)


def train_head(settings: FewShotSettings, start: Checkpoint, job: TrainingJob) -> Head:
    head, images = new_head(settings, start, job.labels.class_names, job.init_seed), job.images
    if len(images):
        trunk = Trunk(settings, start)
        for image in track(images.images, "reading labelled images", len(images)):
            trunk.features(images.root, image)
            if not trunk.cache.has(image):  # the store is full: training reads the rest itself
                break
        sample = images.images[:: math.ceil(len(images) / WHITENED_ON)]
        head.fit_whitening([trunk.features(images.root, image) for image in sample])
        identity = repr([settings, start.identity, job.init_seed])
        train(HeadObjective(head, settings, start, job), job, identity)
    return head


def teach(
    head: Head, teacher: Predictor, settings: FewShotSettings, start: Checkpoint, job: TrainingJob
) -> None:
    """Train for as long again, with the teacher's pseudo-labels for the job's unlabelled images."""
    pool = job.unlabelled
    seen = track(teacher.evidence(pool, Request(Need.DETECTIONS)), "pseudo-labelling", len(pool))
    mixed = with_pseudo_labels(job, pool, [evidence.samples[0] for evidence in seen])
    identity = repr([settings, start.identity, job.init_seed, job.identity])
    train(HeadObjective(head, settings, start, mixed), mixed, identity)


class HeadObjective(Objective):
    def __init__(
        self, head: Head, settings: FewShotSettings, start: Checkpoint, job: TrainingJob
    ) -> None:
        super().__init__()
        self.head, self.settings, self.start, self.job = head, settings, start, job
        # One scale for all images, so that every object counts the same, in a crowd or alone.
        self.scale = QUALITY_AN_OBJECT * max(1, int(job.labels.counted.sum()) / len(job.images))

    def output_layers(self) -> list[nn.Module]:
        head = self.head
        return [head.outputs, head.token_classes, head.roi_outputs, head.object_classes]

    def inputs(self, batches: list[list[int]]) -> Iterator[list[Example]]:
        trunk, images, labels = Trunk(self.settings, self.start), self.job.images, self.job.labels
        size = BYTES_A_PIXEL * math.prod(self.settings.image_size)
        kept: int = MEMORY_LIMIT // (size * self.job.settings.processes)

        @lru_cache(kept)
        def example(index: int) -> Example:
            image = images.images[index]
            tokens, fine = self.head.whiten(trunk.features(images.root, image))
            rows, columns = trunk.grid(image)
            scale = np.array([columns / image.width, rows / image.height] * 2) * STRIDE
            (boxes, classes), ignored = labels.targets(index), labels.ignored(index)
            arrays = (
                (boxes * scale).astype("f4"),
                classes.astype("i8"),
                (ignored * scale).astype("f4"),
            )
            truth = (torch.from_numpy(each).to(best_device(), non_blocking=True) for each in arrays)
            return tokens.half(), fine.half(), Truth(*truth)

        return ([example(index) for index in batch] for batch in batches)

    def forward(self, inputs: list[Example], rng: np.random.Generator, progress: float) -> Tensor:
        losses = []
        for tokens, fine, truth in inputs:
            if rng.random() < 0.5:  # mirroring the maps is free, and nearly as good as the image
                width, tokens, fine = tokens.shape[1] * STRIDE, tokens.flip(1), fine.flip(1)
                truth = Truth(
                    mirrored(truth.boxes, width), truth.classes, mirrored(truth.ignored, width)
                )
            mask = F.dropout(
                torch.ones(tokens.shape[2], device=tokens.device), self.settings.dropout
            )
            dense = self.head.propose(tokens.float() * mask, fine.float())
            losses.append(dense_loss(dense, truth) / self.scale + roi_loss(self.head, dense, truth))
        return torch.stack(losses).mean()
