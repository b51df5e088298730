"""A transformers detector, from the hub to a checkpoint and from a checkpoint to a network."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoImageProcessor, AutoModelForObjectDetection

from aldet.detectors.foreign.head import UNUSED, Head
from aldet.detectors.hub import load_config, load_pretrained, loading, quiet, without_foreign_code
from aldet.detectors.tensors import as_arrays, as_tensors
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError

SOFTMAX_HEADS = ("detr", "table-transformer", "yolos")  # every later architecture has sigmoids
NO_CLASS = "N/A"  # the name of each gap in COCO's ids


def fetch(source: str | Path, random: bool) -> Checkpoint:
    """With `random`, only the architecture."""
    network = None if random else load_pretrained(AutoModelForObjectDetection, source)
    config = network.config if network else load_config(source)
    if not queries(config):
        raise AldetError(f"{source} is not an object detector. Choose another model.")
    with loading(source):
        processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    stored = {"network": _as_json(config), "processor": json.loads(processor.to_json_string())}
    if network is None:
        return Checkpoint(config=stored)
    names = [config.id2label[row] for row in range(config.num_labels)]
    classes = [name for name in dict.fromkeys(names) if name != NO_CLASS]
    row_classes = [UNUSED if name == NO_CLASS else classes.index(name) for name in names]
    return checkpoint_of(network, classes, stored | {"row_classes": row_classes})


def checkpoint_of(network: Any, classes: list[str], config: dict[str, Any]) -> Checkpoint:
    own = {"network": _as_json(network.config), "parameters": network.num_parameters()}
    return Checkpoint(as_arrays(network.state_dict()), classes, config | own)


def stored_config(checkpoint: Checkpoint) -> Any:
    with quiet():
        return without_foreign_code(AutoConfig.for_model(**deepcopy(checkpoint.config["network"])))


def queries(config: Any) -> int:
    """The most objects that it can find in an image."""
    return getattr(config, "num_queries", 0) or getattr(config, "num_detection_tokens", 0)


def has_softmax(config: Any) -> bool:
    return config.model_type in SOFTMAX_HEADS


def has_dropout(config: Any) -> bool:
    """Dropout that can be sampled. In training mode, LW-DETR and RF-DETR add groups of queries."""
    if getattr(config, "group_detr", 1) > 1:
        return False
    return any(getattr(config, key, 0) > 0 for key in ("dropout", "hidden_dropout_prob"))


def restore(checkpoint: Checkpoint) -> Any:
    network = _build(checkpoint, len(checkpoint.config["row_classes"]))
    network.load_state_dict(as_tensors(checkpoint.weights))
    return network


def with_head(start: Checkpoint, head: Head, seed: int) -> Any:
    """The starting network for the user's classes."""
    torch.manual_seed(seed)
    network = _build(start, len(head.row_classes))
    if not start.weights:
        return network
    # A tensor belongs to a class head if one more class would change its shape.
    rows, weights = len(start.config["row_classes"]), dict(start.weights)
    with torch.device("meta"):
        larger = _build(start, rows + 1).state_dict()
    for name, old in start.weights.items():
        if larger[name].shape != old.shape:
            weights[name] = head.rows(old, extra_row=len(old) > rows)
    network.load_state_dict(as_tensors(weights))
    return network


def _build(checkpoint: Checkpoint, rows: int) -> Any:
    config = stored_config(checkpoint)
    with quiet():
        config.num_labels = rows
        return AutoModelForObjectDetection.from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )


def _as_json(config: Any) -> dict[str, Any]:
    """Without what differs from one machine to the next."""
    values: dict[str, Any] = json.loads(config.to_json_string(use_diff=False))
    return {k: v for k, v in values.items() if k not in ("_name_or_path", "transformers_version")}
