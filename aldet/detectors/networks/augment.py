"""The two papers' augmentations."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.ops import box_iou
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

from aldet.detectors.networks.backbones import Size
from aldet.detectors.networks.network import Target
from aldet.detectors.networks.settings import AugmentSettings

MEAN_COLOUR = torch.tensor([123, 117, 104], dtype=torch.uint8).view(3, 1, 1)


class Crop(v2.RandomIoUCrop):
    """Of an image and two lists of boxes: its objects, and its ignored regions."""

    def forward(self, image: Tensor, objects: Tensor, ignored: Tensor) -> tuple[Tensor, ...]:
        """The objects alone choose the crop. A region stays even if its centre is cut off."""
        crop = self.make_params([image, objects])
        if crop:
            ignored = F.crop(ignored, crop["top"], crop["left"], crop["height"], crop["width"])
        return self.transform(image, crop), self.transform(objects, crop), ignored

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        """torchvision's crop from the same draws. Its loop over the trials keeps a GPU idle."""
        image, objects = flat_inputs
        while (least_iou := self.options[int(torch.randint(len(self.options), (1,)))]) < 1:
            before = torch.get_rng_state()
            drawn, crop = self._first_fit(image, objects.as_subclass(Tensor), least_iou)
            torch.set_rng_state(before)
            torch.rand(drawn, 2)  # only the trials that were reached use up their draws
            if crop:
                return crop
        return {}

    def _first_fit(
        self, image: Tensor, objects: Tensor, least_iou: float
    ) -> tuple[int, dict[str, Any]]:
        """The pairs of numbers that the trials draw, and the crop if one of them fits.

        A trial draws a size and, if its shape is allowed, a corner. Any pair may thus be a size,
        so each is judged as one, with the next pair as its corner.
        """
        draws, whole = torch.rand(2 * self.trials, 2), torch.tensor(image.shape[:0:-1])
        sizes = (whole * (self.min_scale + (self.max_scale - self.min_scale) * draws[:-1])).long()
        corners = ((whole - sizes) * draws[1:]).long()
        crops = torch.cat([corners, corners + sizes], dim=1).float()
        centres = 0.5 * (objects[:, None, :2] + objects[:, None, 2:])
        within = ((crops[:, :2] < centres) & (centres < crops[:, 2:])).all(dim=2)  # (N, pairs)
        fits = (within & (box_iou(objects, crops) >= least_iou)).any(dim=0).tolist()
        pair, aspects = 0, (sizes[:, 0] / sizes[:, 1]).tolist()
        for _ in range(self.trials):
            if not self.min_aspect_ratio <= aspects[pair] <= self.max_aspect_ratio:
                pair += 1
            elif not fits[pair]:
                pair += 2
            else:
                (left, top), (width, height) = corners[pair].tolist(), sizes[pair].tolist()
                crop = {"top": top, "left": left, "height": height, "width": width}
                return pair + 2, crop | {"is_within_crop_area": within[:, pair]}
        return pair, {}


DISTORT = v2.RandomPhotometricDistort()
EXPAND_AND_CROP = v2.Compose([v2.RandomZoomOut(), Crop(), v2.RandomHorizontalFlip()])


def distort_and_crop(image: Tensor, target: Target, size: Size) -> tuple[Tensor, Target]:
    """As in Liu et al. 2016, with expansion and mirroring. Boxes are at the canvas's `size`."""
    zoom, zoomed = image.shape[1] / size[0], (image.shape[1], image.shape[2])
    boxes = [
        tv_tensors.BoundingBoxes(target[key] * zoom, format="XYXY", canvas_size=zoomed)
        for key in ("boxes", "ignored")
    ]
    # uint8 wraps around, so padding with 0 comes out as the mean colour. Padding with a colour
    # would make a GPU wait for each image.
    colour = MEAN_COLOUR.to(image.device, non_blocking=True)
    image, *boxes = EXPAND_AND_CROP(DISTORT(image) - colour, *boxes)
    image, *boxes = v2.Resize(size)(image + colour, *boxes)
    objects, ignored = (each.as_subclass(Tensor) for each in boxes)
    kept = (objects[:, 2:] - objects[:, :2] >= 1).all(dim=1)  # the crop empties those it loses
    visible = (ignored[:, 2:] > ignored[:, :2]).all(dim=1)
    return image, {
        "boxes": objects[kept],
        "labels": target["labels"][kept],
        "ignored": ignored[visible],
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
