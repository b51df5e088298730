"""A frozen network's outputs, computed once for each image and then kept in the store."""

from collections.abc import Callable
from contextlib import suppress

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from aldet.records.images import Image
from aldet.runtime.device import arithmetic
from aldet.runtime.digests import code_digest, digest
from aldet.runtime.store import Store

Features = dict[str, Tensor]  # of one image, on the host


def weights_digest(module: nn.Module) -> str:
    return digest(*(each.cpu().flatten().numpy().data for each in module.state_dict().values()))


class FeatureCache:
    def __init__(self, identity: str, code: list[str]) -> None:
        """`identity` covers the weights and settings, and `code` names the modules that run."""
        shaped_by = code_digest(["datasets/depth.py", "datasets/pixels.py", *code])
        self.store, self.identity = Store(), digest(identity, shaped_by, arithmetic())

    def has(self, image: Image) -> bool:
        return self.store.path(digest(self.identity, image.identity)).is_file()

    def get(self, image: Image, compute: Callable[[], Features]) -> Features:
        key = digest(self.identity, image.identity)
        with suppress(OSError, SafetensorError):  # it is missing, or a power cut left it cut off
            return load_file(self.store.use(key))
        with torch.no_grad():
            features = {name: each.contiguous().cpu() for name, each in compute().items()}
        self.store.write(key, save(features))
        return features
