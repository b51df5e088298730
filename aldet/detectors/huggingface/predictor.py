"""What a transformers detector's queries say about an image."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from aldet.datasets.pixels import Pixels
from aldet.detectors.foreign.predictor import Candidates, ForeignPredictor
from aldet.detectors.huggingface.inputs import Inputs
from aldet.detectors.huggingface.network import has_dropout, has_softmax, restore
from aldet.detectors.networks.norms import fold_norms
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need, Request
from aldet.records.images import Image
from aldet.runtime.device import autocast, compute_dtype, fetched, on_best_device


class HubPredictor(ForeignPredictor):
    def __init__(
        self, checkpoint: Checkpoint, image_size: list[int] | None, precision: str
    ) -> None:
        super().__init__(checkpoint)
        self.network, self.dtype = restore(checkpoint).eval(), compute_dtype(precision)
        fold_norms(self.network, _is_frozen_norm)
        on_best_device(self.network)
        self.inputs = Inputs(checkpoint, self.network, image_size)
        self.softmax = has_softmax(self.network.config)

    def pixels(self, root: Path, image: Image) -> Pixels:
        return self.inputs.pixels(root, image)

    def candidates(self, pixels: Tensor, features: bool = False) -> Candidates:
        arguments, frames = self.inputs.batch([pixels])
        with autocast(self.dtype):
            outputs = self.network(**arguments)
        wanted = [outputs.logits[0], outputs.pred_boxes[0], _embedding(outputs)]
        if features:  # YOLOS puts its queries after the image's patches
            wanted.append(outputs.last_hidden_state[0, -outputs.logits.shape[1] :])
        logits, centred, *others = fetched(wanted)
        scores = logits.softmax(dim=1)[:, :-1] if self.softmax else logits.sigmoid()
        boxes = box_convert(centred, "cxcywh", "xyxy") * frames
        return Candidates(*(each.numpy() for each in (boxes, scores, *others)))

    def sampled(self, pixels: Tensor, request: Request) -> list[Candidates]:
        if not has_dropout(self.network.config):
            return super().sampled(pixels, request)
        samples = []
        train_but_norms(self.network)
        with _backbone_once(self.network):
            for seed in np.random.SeedSequence(request.seed).generate_state(request.passes):
                torch.manual_seed(int(seed))
                samples.append(self.candidates(pixels, Need.FEATURES in request.needs))
        self.network.eval()
        return samples


def train_but_norms(network: nn.Module) -> None:
    """Dropout is on, and batch norms keep their statistics."""
    for module in network.train().modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()


@contextmanager
def _backbone_once(network: Any) -> Iterator[None]:
    """The backbone is most of a pass. With its dropout off, the samples of an image share it."""
    backbone: Any = getattr(network.base_model, "backbone", nn.Identity())  # YOLOS has none
    forward = backbone.eval().forward
    outputs: list[Any] = []

    def once(*args: Any, **kwargs: Any) -> Any:
        if not outputs:
            outputs.append(forward(*args, **kwargs))
        return outputs[0]

    backbone.forward = once
    try:
        yield
    finally:
        del backbone.forward


def _is_frozen_norm(module: nn.Module) -> bool:
    """Each of transformers' detectors has a class of its own for these."""
    return type(module).__name__.endswith("FrozenBatchNorm2d")


def _embedding(outputs: Any) -> Tensor:
    """(D,): the mean of the encoder's output, or of the last layer's where there is no encoder."""
    encoded = outputs.get("encoder_last_hidden_state", outputs.last_hidden_state)
    if isinstance(encoded, Tensor):
        return encoded[0].mean(dim=0)
    coarsest: Tensor = encoded[-1]  # of a pyramid of (1, D, height, width)
    return coarsest[0].mean(dim=(1, 2))
