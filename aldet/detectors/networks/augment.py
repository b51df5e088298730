"""The two papers' augmentations."""

import numpy as np
import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from aldet.detectors.networks.network import Size, Target
from aldet.detectors.networks.settings import AugmentSettings

MEAN_COLOUR = (123, 117, 104)
SSD_CHANGES = v2.Compose(
    [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut(fill={tv_tensors.Image: MEAN_COLOUR, "others": 0}),
        v2.RandomIoUCrop(),
        v2.RandomHorizontalFlip(),
    ]
)


def ssd_augment(image: Tensor, target: Target, size: Size) -> tuple[Tensor, Target]:
    """SSD's distortion, expansion, crop and mirror. Boxes come and go at the canvas's `size`."""
    zoomed = torch.cat([target["boxes"], target["ignored"]]) * (image.shape[1] / size[0])
    canvas = image.shape[1], image.shape[2]
    boxes = tv_tensors.BoundingBoxes(zoomed, format="XYXY", canvas_size=canvas)
    image, boxes = v2.Resize(size)(*SSD_CHANGES(tv_tensors.Image(image), boxes))
    corners = boxes.as_subclass(Tensor)
    kept = (corners[:, 2:] - corners[:, :2] >= 1).all(dim=1)  # the crop empties those it loses
    count = len(target["boxes"])
    return image.as_subclass(Tensor), {
        "boxes": corners[:count][kept[:count]],
        "labels": target["labels"][kept[:count]],
        "ignored": corners[count:][kept[count:]],
    }


def augment(image: Tensor, settings: AugmentSettings, rng: np.random.Generator) -> Tensor:
    """(3, h, w) in 0..255 -> the same: brightness, contrast and noise, in random order."""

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
