"""A YOLO, from Ultralytics' files to a checkpoint and from a checkpoint to a network."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn

from aldet.detectors.foreign.head import Head
from aldet.detectors.tensors import as_arrays, as_tensors
from aldet.detectors.yolo import library
from aldet.records.boxes import Floats
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError

USUAL_SIDE = 640
# The last layer of each level's class branch. An NMS-free model has a second set of them.
CLASS_LAYER = re.compile(r"model\.\d+\.(one2one_)?cv3\.\d+\.2\.(weight|bias)")


def download(name: str) -> Checkpoint:
    remedy = "Give a .pt file as model.weights, or set it to none for random weights."
    if name not in library.downloads.GITHUB_ASSETS_NAMES:
        raise AldetError(f"Ultralytics publishes no {name}. {remedy}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        try:
            library.downloads.attempt_download_asset(path)
            path.stat()
        except OSError as error:
            raise AldetError(f"{name} could not be downloaded from github.com. {remedy}") from error
        return read(path)


def read(path: Path) -> Checkpoint:
    with _reading(path), tempfile.TemporaryDirectory() as folder:
        # Ultralytics drops the quotes from a path, and looks online for a file that it misses.
        given, _ = library.load_checkpoint(shutil.copy(path, Path(folder, "given.pt")))
        names = [str(given.names[row]) for row in range(len(given.names))]
        classes, side = list(dict.fromkeys(names)), given.args["imgsz"]
        config = {
            "network": _as_json(given.yaml),
            "side": side if isinstance(side, int) else max(side),
            "row_classes": [classes.index(name) for name in names],
        }
        _refuse_other_tasks(given)
        checkpoint = checkpoint_of(given, classes, config)
        restore(checkpoint)  # its layers may have been fused or pruned since it was built
    return checkpoint


def architecture(path: Path) -> Checkpoint:
    """One of Ultralytics' own, by its bare name, or the user's file."""
    with _reading(path):
        config = {"network": _as_json(library.yaml_model_load(path)), "side": USUAL_SIDE}
        _refuse_other_tasks(_build(config, 1, {}))
    return Checkpoint(config=config)


def checkpoint_of(network: Any, classes: list[str], config: dict[str, Any]) -> Checkpoint:
    parameters = sum(each.numel() for each in network.parameters())
    return Checkpoint(as_arrays(network.state_dict()), classes, config | {"parameters": parameters})


def long_side(checkpoint: Checkpoint, image_size: list[int] | None) -> int:
    return max(image_size or [checkpoint.config["side"]])


def restore(checkpoint: Checkpoint) -> Any:
    return _build(checkpoint.config, len(checkpoint.config["row_classes"]), checkpoint.weights)


def with_head(start: Checkpoint, head: Head, seed: int) -> Any:
    """The starting network for the user's classes."""
    torch.manual_seed(seed)
    weights = {k: head.rows(v) if CLASS_LAYER.fullmatch(k) else v for k, v in start.weights.items()}
    return _build(start.config, len(head.row_classes), weights)


def _build(config: dict[str, Any], rows: int, weights: Mapping[str, Floats]) -> Any:
    if not weights:
        return library.DetectionModel(deepcopy(config["network"]), nc=rows, verbose=False)
    # Ultralytics widens the class branch with the number of classes. Asking for as many classes
    # as the weights are wide gives their width, and then only the last layers need replacing.
    last = {k: v for k, v in weights.items() if CLASS_LAYER.fullmatch(k) and k.endswith("weight")}
    width = next(iter(last.values())).shape[1]
    network = _build(config, width, {})
    for name in last:
        network.set_submodule(name.removesuffix(".weight"), nn.Conv2d(width, rows, 1))
    head = network.model[-1]
    head.nc, head.no = rows, rows + 4 * head.reg_max
    network.load_state_dict(as_tensors(weights))
    return network


def _refuse_other_tasks(network: Any) -> None:
    if (head := type(network.model[-1])) not in (library.Detect, library.v10Detect):
        raise ValueError(f"its head is a {head.__name__}")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a foreign file can fail in any way
        cause = str(error).partition("\n")[0].removeprefix("ERROR ❌️ ")
        raise AldetError(
            f"{path} is not a YOLO detector that can be used ({cause}). Give a .pt file that "
            "Ultralytics saved when it trained for the task detect, or an architecture's .yaml."
        ) from error


def _as_json(layers: dict[str, Any]) -> Any:
    """Without the file's path, which differs from one machine to the next."""
    return json.loads(json.dumps({k: v for k, v in layers.items() if k != "yaml_file"}))
