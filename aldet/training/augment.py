"""The paper's augmentation: brightness, contrast and noise, in random order and strength."""

import numpy as np
import torch
from torch import Tensor

from aldet.records.sections import AugmentSettings


def augment(image: Tensor, settings: AugmentSettings, rng: np.random.Generator) -> Tensor:
    """(3, h, w) in 0..255 -> the same. No box moves."""

    def brightness(x: Tensor) -> Tensor:
        return x * (1 + settings.brightness * rng.uniform(-1, 1))

    def contrast(x: Tensor) -> Tensor:
        return torch.lerp(x.mean(), x, 1 + settings.contrast * rng.uniform(-1, 1))

    def noise(x: Tensor) -> Tensor:
        generator = torch.Generator(x.device).manual_seed(int(rng.integers(2**32)))
        grain = torch.randn(x.shape, generator=generator, device=x.device)
        return x.add(grain, alpha=255 * settings.noise * rng.uniform())

    changes = [brightness, contrast, noise]
    for index in rng.permutation(len(changes)):
        if rng.uniform() < settings.probability:
            image = changes[index](image.float()).clamp_(0, 255)
    return image
