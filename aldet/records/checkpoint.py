"""A model as it is stored: a safetensors file, so that loading one never runs code."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from aldet.records.errors import AldetError
from aldet.records.files import decode, encode, replacing
from aldet.runtime.digests import digest


@dataclass(frozen=True)
class _Header:
    model: dict[str, Any] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, NDArray[Any]] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)  # all else that loading needs, as JSON
    model: dict[str, Any] = field(default_factory=dict)  # the model section; aldet fills it in

    @cached_property
    def identity(self) -> str:
        header = json.dumps([self.model, self.classes, self.config], sort_keys=True)
        return digest(header, *(self.weights[name].tobytes() for name in sorted(self.weights)))

    def save(self, path: Path) -> None:
        arrays = {name: np.asarray(each, order="C") for name, each in self.weights.items()}
        header = encode(_Header(self.model, self.classes, self.config)).decode()
        with replacing(path) as scratch:
            scratch.write_bytes(save(arrays, {"aldet": header}))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with safe_open(path, "np") as stored:
                header = decode(stored.metadata()["aldet"], _Header, path)
                names = stored.keys()
                weights = {name: stored.get_tensor(name) for name in names}
        except OSError, SafetensorError, KeyError, TypeError:
            raise AldetError(
                f"{path} is not a model that aldet saved. Give the model.safetensors of a batch or "
                "a study, or the whole folder of a Hugging Face model."
            ) from None
        return cls(weights, header.classes, header.config, header.model)
