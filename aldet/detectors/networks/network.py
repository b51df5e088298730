"""What the two networks share: their input, and the steps that training asks of them."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from aldet.detectors.networks.backbones import Backbone, Body, Size, Weights
from aldet.detectors.networks.learning_loss import DETACH_AFTER, LossModule, ranking_loss
from aldet.detectors.networks.settings import NetworkSettings, NetworkTraining
from aldet.records.evidence import Evidence, Request
from aldet.runtime.device import has_bfloat16

# On the host: boxes (n, 4) on the canvas, their labels (n,) from 1, and ignored regions (k, 4).
Target = dict[str, Tensor]
# From each member's backbone maps of a batch, and its images' sizes, to their evidence.
Heads = Callable[[list[Body], list[Size]], list[Evidence]]

TARGET_KEYS = ("boxes", "labels", "ignored")
BODY = "backbone.body."


class Network(nn.Module):
    """Every image fills or is padded to one canvas, so its result never depends on its batch."""

    mean: Tensor
    std: Tensor
    max_detections: int  # of one image

    def complete(
        self, settings: NetworkSettings, class_names: list[str], canvas: Size, widths: list[int]
    ) -> None:
        """To be called last by a subclass's constructor. `widths` are those of its maps."""
        self.settings, self.class_names, self.canvas = settings, class_names, canvas
        self.loss_module = LossModule(widths) if settings.loss_module else None
        self.peers = nn.ModuleList()  # an ensemble's other members, once they are trained
        # Buffers, so that the input normalisation travels with the weights.
        self.register_buffer("mean", torch.tensor(self.body.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(self.body.std).view(3, 1, 1))

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def dtype(self) -> torch.dtype:
        """Of the maps and hidden layers. Weights, boxes, scores and losses stay float32."""
        mixed = self.settings.precision == "mixed" and has_bfloat16(self.device.type)
        return torch.bfloat16 if mixed else torch.float32

    def mixed(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    @property
    def body(self) -> Backbone:
        return cast(Backbone, self.get_submodule("backbone.body"))

    def size_for(self, width: int, height: int) -> Size:
        """An image's size on the canvas, without padding."""
        raise NotImplementedError

    def maps(self, body: Body) -> list[Tensor]:
        """The (B, C, H, W) maps that the heads read."""
        raise NotImplementedError

    def detection_loss(
        self,
        maps: list[Tensor],
        sizes: list[Size],
        targets: list[Target],
        settings: NetworkTraining,
    ) -> tuple[Tensor, Tensor]:
        """The batch's loss, and each image's (B,)."""
        raise NotImplementedError

    def heads(self, request: Request) -> Heads:
        """All that follows the backbone, set up for this request."""
        raise NotImplementedError

    def map_weights(self, given: Weights) -> tuple[Weights, tuple[str, ...]]:
        """Pretrained weights under this network's names, and the prefixes that they must fill."""
        return given, (BODY,)

    def body_features(self, images: list[Tensor]) -> Body:
        """(3, h, w) in 0..255 an image -> the backbone's maps."""
        torch.backends.cudnn.benchmark = True  # it pays, since the canvas never changes
        height, width = self.canvas
        shape = (len(images), height, width, 3)  # channels last: convolutions run faster
        batch = torch.zeros(shape, device=self.device).permute(0, 3, 1, 2)
        for slot, image in zip(batch, images, strict=True):
            normalised = (image.to(self.device, non_blocking=True) / 255 - self.mean) / self.std
            slot[:, : image.shape[1], : image.shape[2]] = normalised
        with self.mixed():
            features: Body = self.body(batch)
        return features

    def loss(
        self,
        body: Body,
        sizes: list[Size],
        targets: list[Target],
        settings: NetworkTraining,
        progress: float,
    ) -> Tensor:
        maps = self.maps(body)
        loss, of_images = self.detection_loss(maps, sizes, targets, settings)
        if self.loss_module is None:
            return loss
        maps = [each.detach() for each in maps] if progress >= DETACH_AFTER else maps
        return loss + ranking_loss(self.loss_module(maps), of_images.detach())
