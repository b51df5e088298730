"""One part's loss, as a module: DistributedDataParallel must see the whole forward pass."""

import numpy as np
import torch
from torch import Tensor, nn

from aldet.detectors.base import Body, Detector, Size, Target
from aldet.records.sections import TrainSettings
from aldet.training.augment import augment, ssd_augment


class PartLoss(nn.Module):
    def __init__(self, detector: Detector, settings: TrainSettings) -> None:
        super().__init__()
        self.detector, self.settings = detector, settings
        self.norms = [each for each in detector.modules() if isinstance(each, nn.BatchNorm2d)]

    def forward(
        self,
        given: Body | list[Tensor],
        sizes: list[Size],
        targets: list[Target],
        progress: float,
    ) -> Tensor:
        detector, changes = self.detector, self.settings.augment
        if isinstance(given, list):
            pixels = [image.to(detector.device, non_blocking=True) for image in given]
            if changes.ssd:
                pairs = list(map(ssd_augment, pixels, targets, sizes))
                pixels, targets = [image for image, _ in pairs], [target for _, target in pairs]
            given = detector.body_features([augment(x, changes, self.rng) for x in pixels])
        return detector.loss(given, sizes, targets, self.settings, progress)

    def begin(self, seed: int, step: int, part: int) -> None:
        """Make a part's draws its own, whichever process or attempt gets to it."""
        self.rng = np.random.default_rng([seed, step, part])
        torch.default_generator.manual_seed(drawn := int(self.rng.integers(2**32)))
        if self.detector.device.type == "cuda":
            torch.cuda.manual_seed(drawn)
        for norm in self.norms:  # the first process's statistics are the ones that are kept
            norm.track_running_stats = part == 0

    def end(self) -> None:
        for norm in self.norms:
            norm.track_running_stats = True
