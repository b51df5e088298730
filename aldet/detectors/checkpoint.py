"""Stored weights. They are safetensors files, so loading one never runs code."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from aldet.detectors.base import Detector, on_best_device
from aldet.detectors.build import build
from aldet.records.errors import AldetError
from aldet.records.files import decode, encode, replacing
from aldet.records.sections import ModelSettings


@dataclass(frozen=True)
class _Header:
    model: dict[str, object]
    classes: list[str]


def save_weights(path: Path, weights: dict[str, Tensor], header: object = None) -> None:
    tensors = {key: value.contiguous().cpu() for key, value in weights.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"aldet": encode(header or {}).decode()}))


def load_weights(path: Path) -> dict[str, Tensor]:
    return load_file(path)


def save_detector(path: Path, detector: Detector) -> None:
    header = _Header(detector.settings.model_dump(), detector.class_names)
    save_weights(path, detector.state_dict(), header)


def load_detector(path: Path) -> Detector:
    try:
        with safe_open(path, "pt") as stored:
            header = decode(stored.metadata()["aldet"], _Header, path)
    except (OSError, SafetensorError, KeyError, TypeError):
        raise AldetError(
            f"{path} is not a model that aldet saved. Give a model.safetensors from a batch or a "
            "study; for any other detector, give its output as --detections."
        ) from None
    settings = ModelSettings.model_validate(header.model)
    detector, *peers = (build(settings, header.classes) for _ in range(settings.members))
    detector.peers.extend(peers)
    detector.load_state_dict(load_weights(path))
    return on_best_device(detector)
