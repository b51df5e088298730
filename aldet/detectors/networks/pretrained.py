"""The weights that every cycle starts from. What cannot be had is an error."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from aldet.detectors.networks.backbones import Weights
from aldet.detectors.networks.hub_backbone import HubBackbone
from aldet.detectors.networks.network import BODY, Network
from aldet.detectors.networks.settings import OWN_WEIGHTS
from aldet.records.errors import AldetError, first_few

IMAGENET = {
    "resnet18": "resnet18.tv_in1k",
    "resnet34": "resnet34.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
}
NORMALISATION = {"mean", "std"}


def fetch(network: Network, folder: Path) -> Weights:
    """Download or read the weights that its settings name. A file lies in `folder`."""
    settings, body = network.settings, network.body
    path, download = folder / settings.weights, settings.weights in OWN_WEIGHTS
    if not isinstance(body, HubBackbone):
        return _imagenet(IMAGENET[settings.backbone]) if download else read_weights(path)
    if download:
        given = body.download()
    elif path.is_dir():
        given = body.read_folder(path)
    else:
        given = read_weights(path)
        if any(key.startswith(BODY) for key in given):  # a detector of our own
            return given
        given = body.adopt(given)
    return {f"{BODY}network.{key}": each for key, each in given.items()}


def _imagenet(name: str) -> Weights:
    from aldet.detectors.networks import timm_backbone  # slow to import

    config = timm_backbone.pretrained_config(name)
    scale = {key: torch.tensor(getattr(config, key)).view(3, 1, 1) for key in NORMALISATION}
    return timm_backbone.timm_weights(name, timm_backbone.hub_file(name)) | scale


def read_weights(path: Path) -> Weights:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        stored = torch.load(path, map_location="cpu", weights_only=True)
        weights: Weights = stored.get("model", stored)  # as torchvision's training script saves
    except Exception as error:  # unpickling a foreign file can fail in any way
        raise AldetError(
            f"{path} is not a readable state dict. Give a .safetensors file, or one written by "
            "`torch.save(model.state_dict(), path)`."
        ) from error
    return weights


def fitted(given: Weights, network: Network) -> Weights:
    """A whole detector but its predictors, or a backbone alone: never part of either."""
    if "conv1.weight" in given:  # a ResNet classifier
        given = {key if key in NORMALISATION else BODY + key: v for key, v in given.items()}
    given, prefixes = network.map_weights(given)
    wanted = {k: v.shape for k, v in network.state_dict().items() if k.startswith(prefixes)}
    faults = [
        f"{key} should be {list(shape)}, and is "
        + (str(list(given[key].shape)) if key in given else "missing")
        for key, shape in wanted.items()
        if key not in given or given[key].shape != shape
    ]
    # A deeper ResNet has every key of a shallower one, and more blocks in the same stages.
    stages = tuple(f"{BODY}{name}." for name, _ in network.body.named_children())
    faults += [
        f"{key} has no place in it"
        for key in given
        if key.startswith(stages) and key not in wanted and "num_batches_tracked" not in key
    ]
    if faults:
        raise AldetError(
            f"The weights {network.settings.weights} do not fit:{first_few(faults, 3)}\n"
            "Set model.backbone and the widths to those that the weights were trained with."
        )
    return {key: given[key].float() for key in [*wanted, *sorted(NORMALISATION & given.keys())]}
