"""The frozen part: DINOv2's tokens at a stride of 16, and a ResNet's early map at 8.

DINOv2 (Oquab et al. 2023) tells objects apart from a few examples, but has one token for a
whole patch. The ResNet's map has the edges that small boxes need.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import resnet18

from aldet.datasets.pixels import load_image
from aldet.detectors.features import FeatureCache, Features
from aldet.detectors.fewshot.frozen import content_digest, hub_source, refuse_changed
from aldet.detectors.fewshot.settings import FewShotSettings
from aldet.detectors.networks.backbones import IMAGENET_MEAN, IMAGENET_STD
from aldet.detectors.networks.norms import fold_norms
from aldet.detectors.tensors import as_arrays, as_tensors
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.images import Image
from aldet.runtime.device import autocast, best_device, compute_dtype, on_best_device, sent

STRIDE = 16
DEPTHS = (0.5, 0.75, 1.0)  # of the layers that are read: early ones place a box, late ones name it
STEM, STEM_WIDTH = "resnet18.tv_in1k", 128
STEM_LAYERS = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2")

Layers = Callable[[Tensor], list[Tensor]]  # from pixels to the (1, N, width) of each layer read


def describe(settings: FewShotSettings) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The ResNet's few weights, and what a model needs to know of the transformer."""
    from aldet.detectors.networks.timm_backbone import hub_file, timm_weights

    transformer, digest = _transformer(settings.backbone)
    resnet = timm_weights(STEM, hub_file(STEM))
    stem = {f"stem.{name}": resnet[name] for name in _stem().state_dict()}
    return as_arrays(stem), {
        "digest": digest,
        "width": len(DEPTHS) * transformer.config.hidden_size,
        "parameters": sum(p.numel() for p in [*transformer.parameters(), *_stem().parameters()]),
    }


class Trunk:
    """The networks are loaded only when an image is not in the store."""

    def __init__(self, settings: FewShotSettings, checkpoint: Checkpoint) -> None:
        self.settings, self.digest = settings, checkpoint.config["trunk"]["digest"]
        self.dtype = compute_dtype(settings.float_precision)
        self.stem_weights = {
            name.removeprefix("stem."): each
            for name, each in checkpoint.weights.items()
            if name.startswith("stem.")
        }
        self.int8 = in_int8(settings.precision)
        weights = self.digest, content_digest(self.stem_weights)
        libraries = version("transformers"), self.int8 and version("onnxruntime")
        code = ["fewshot/trunk.py", "fewshot/int8.py", "networks/norms.py"]
        self.cache = FeatureCache(
            repr([weights, libraries, math.prod(settings.image_size), self.dtype]),
            [f"detectors/{each}" for each in code],
        )

    def grid(self, image: Image) -> tuple[int, int]:
        """Rows and columns of tokens. Every image gets about as many, whatever its shape."""
        scale = math.sqrt(math.prod(self.settings.image_size) / (image.width * image.height))
        rows, columns = (max(2, round(n * scale / STRIDE)) for n in (image.height, image.width))
        return rows, columns

    def features(self, root: Path, image: Image) -> Features:
        """`tokens` (rows, columns, width) and `fine` (2 rows, 2 columns, 128), in float16."""
        return self.cache.get(image, partial(self.compute, root, image))

    @torch.no_grad()
    def compute(self, root: Path, image: Image) -> Features:
        rows, columns = self.grid(image)
        transformer, layers, stem = self._networks
        pixels = load_image(root, image, [columns * STRIDE, rows * STRIDE], stretch=True)
        x = torch.from_numpy(pixels) / 255 - torch.tensor(IMAGENET_MEAN)
        x = sent(x / torch.tensor(IMAGENET_STD))[None].permute(0, 3, 1, 2)
        patch = transformer.config.patch_size
        patched = F.interpolate(x, (rows * patch, columns * patch), mode="bicubic")
        with autocast(self.dtype):
            # The class token and any registers come first.
            tokens = [transformer.layernorm(each[0, -rows * columns :]) for each in layers(patched)]
            fine = stem(x)[0].permute(1, 2, 0)
        return {
            "tokens": torch.cat(tokens, dim=1).view(rows, columns, -1).half(),
            "fine": fine.half(),
        }

    @cached_property
    def _networks(self) -> tuple[Any, Layers, nn.Module]:
        transformer, digest = _transformer(self.settings.backbone)
        refuse_changed(self.settings.backbone, digest, self.digest)
        stem = _stem()
        stem.load_state_dict(as_tensors(self.stem_weights))
        fold_norms(stem.eval())
        layers = _layers(self.settings.backbone, self.dtype, self.int8)
        return transformer.to(best_device()), layers, on_best_device(stem)


def in_int8(precision: str) -> bool:
    return precision == "int8" and best_device().type == "cpu"


@cache
def _layers(name: str, dtype: torch.dtype, int8: bool) -> Layers:
    transformer, _ = _transformer(name)
    config = transformer.config
    read = [round(depth * config.num_hidden_layers) for depth in DEPTHS]
    if int8 and config.hidden_act == "gelu" and config.qkv_bias and not config.use_swiglu_ffn:
        from aldet.detectors.fewshot.int8 import Int8Layers

        graph = Int8Layers(transformer, read)
        return lambda pixels: graph(transformer.embeddings(pixels).float())

    cast = deepcopy(transformer).to(best_device())
    for module in cast.modules():
        if isinstance(module, nn.Linear):  # or autocast would convert its weights for every image
            module.to(dtype)

    def in_torch(pixels: Tensor) -> list[Tensor]:
        states = cast(pixels, output_hidden_states=True).hidden_states
        return [states[number] for number in read]

    return in_torch


@cache
def _transformer(name: str) -> tuple[Any, str]:
    from transformers import AutoModel  # slow to import

    from aldet.detectors.hub import load_config, load_pretrained
    from aldet.detectors.networks.dinov2_backbone import MODEL_TYPES

    if (kind := load_config(hub_source(name)).model_type) not in MODEL_TYPES:
        raise AldetError(f"{name} is a {kind} model. Set model.backbone to a DINOv2.")
    transformer = load_pretrained(AutoModel, hub_source(name))
    return transformer, content_digest(as_arrays(transformer.state_dict()))


def _stem() -> nn.Module:
    stem, resnet = nn.Sequential(), resnet18()
    for name in STEM_LAYERS:
        stem.add_module(name, resnet.get_submodule(name))
    return stem
