"""What the two detectors share: their input, and the steps that training asks of them."""

import torch
from torch import Tensor, nn

from aldet.detectors.learning_loss import DETACH_AFTER, LossModule, ranking_loss
from aldet.records.sections import ModelSettings, TrainSettings

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Size = tuple[int, int]  # height and width, without padding
Target = dict[str, Tensor]  # boxes (n, 4) on the canvas, and labels (n,) with 0 for background


class Detector(nn.Module):
    """Every image fills or is padded to one canvas, so its result never depends on its batch."""

    mean: Tensor
    std: Tensor

    def complete(
        self, settings: ModelSettings, class_names: list[str], canvas: Size, widths: list[int]
    ) -> None:
        """To be called last by a subclass's constructor. `widths` are those of its maps."""
        self.settings, self.class_names, self.canvas = settings, class_names, canvas
        self.loss_module = LossModule(widths) if settings.loss_module else None
        self.peers = nn.ModuleList()  # an ensemble's other members, once they are trained
        # Buffers, so that the input normalisation travels with the weights.
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1))

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def body(self) -> nn.Module:
        return self.get_submodule("backbone.body")

    def size_for(self, width: int, height: int) -> Size:
        """An image's size on the canvas."""
        raise NotImplementedError

    def maps(self, body: dict[str, Tensor]) -> list[Tensor]:
        """The (B, C, H, W) maps that the heads read."""
        raise NotImplementedError

    def detection_loss(
        self, maps: list[Tensor], sizes: list[Size], targets: list[Target], settings: TrainSettings
    ) -> tuple[Tensor, Tensor | None]:
        """The batch's loss and, at least if there is a loss module, each image's (B,)."""
        raise NotImplementedError

    def body_features(self, images: list[Tensor]) -> dict[str, Tensor]:
        """(3, h, w) in 0..255 an image -> the backbone's maps."""
        height, width = self.canvas
        shape = (len(images), height, width, 3)  # channels last: convolutions run faster
        batch = torch.zeros(shape, device=self.device).permute(0, 3, 1, 2)
        for slot, image in zip(batch, images, strict=True):
            normalised = (image.to(self.device) / 255 - self.mean) / self.std
            slot[:, : image.shape[1], : image.shape[2]] = normalised
        features: dict[str, Tensor] = self.body(batch)
        return features

    def loss(
        self,
        body: dict[str, Tensor],
        sizes: list[Size],
        targets: list[Target],
        settings: TrainSettings,
        progress: float,
    ) -> Tensor:
        maps = self.maps(body)
        loss, of_images = self.detection_loss(maps, sizes, targets, settings)
        if self.loss_module is None or of_images is None:
            return loss
        maps = [each.detach() for each in maps] if progress >= DETACH_AFTER else maps
        return loss + ranking_loss(self.loss_module(maps), of_images.detach())


def on_best_device(detector: Detector) -> Detector:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return detector
