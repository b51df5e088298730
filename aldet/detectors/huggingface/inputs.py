"""Images as a model's own image processor prepares them."""

import inspect
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.models.auto.image_processing_auto import get_image_processor_class_from_name

from aldet.datasets.pixels import Pixels, load_image
from aldet.records.checkpoint import Checkpoint
from aldet.records.images import Image
from aldet.runtime.device import sent

STRIDE = 32  # the feature pyramids of models with a fixed input need multiples of it


class Inputs:
    def __init__(self, checkpoint: Checkpoint, network: Any, image_size: list[int] | None) -> None:
        stored = dict(checkpoint.config["processor"])
        kind: Any = get_image_processor_class_from_name(stored["image_processor_type"])
        self.processor = kind.from_dict(stored)
        self.takes_mask = "pixel_mask" in inspect.signature(network.forward).parameters
        size = self.processor.size
        self.stretch = bool(size.height)
        fixed = self.processor.pad_size if self.processor.do_pad else None
        self.canvas = [fixed.width, fixed.height] if fixed else None
        self.limit = [
            size.width or size.max_width or size.longest_edge or 2 * size.shortest_edge,
            size.height or size.max_height or size.shortest_edge,
        ]
        if image_size and (self.stretch or fixed):
            self.limit = [math.ceil(side / STRIDE) * STRIDE for side in image_size]
            self.canvas = self.limit if fixed else None
        elif image_size:
            self.limit = image_size

    def pixels(self, root: Path, image: Image) -> Pixels:
        if self.stretch or self.canvas:
            return load_image(root, image, self.limit, self.stretch)
        # The limit is one for the longer and the shorter side, whichever way the image is turned.
        return load_image(root, image, sorted(self.limit, reverse=image.width > image.height))

    def batch(self, images: list[Tensor]) -> tuple[dict[str, Tensor], Tensor]:
        """The network's arguments for (3, h, w) images, and (B, 4) what its boxes are shares of.

        That is an image's own width and height if a mask hides the padding, and else the batch's.
        """
        canvas = self.canvas and {"width": self.canvas[0], "height": self.canvas[1]}
        prepared = self.processor(
            images,
            do_resize=False,
            do_pad=True,
            pad_size=canvas,
            input_data_format="channels_first",
            return_tensors="pt",
        )
        names = ["pixel_values", "pixel_mask"] if self.takes_mask else ["pixel_values"]
        framed = images if self.takes_mask and not self.canvas else prepared["pixel_values"]
        frames = torch.tensor([[each.shape[2], each.shape[1]] * 2 for each in framed])
        return {name: sent(prepared[name]) for name in names}, frames
