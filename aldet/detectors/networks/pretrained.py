"""The weights that every cycle starts from. What cannot be had is an error."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from aldet.detectors.networks.network import BODY, Network, Weights
from aldet.records.errors import AldetError, first_few

IMAGENET = {
    "resnet18": "resnet18.tv_in1k",
    "resnet34": "resnet34.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
}
NORMALISATION = {"mean", "std"}
NORM_EPS = 1e-5
COCO_SHA256 = "258fb6c6"  # the start of it, which torchvision puts in the file's name


def fetch(network: Network, folder: Path) -> Weights:
    """Download or read the weights that its settings name, under its names, without predictors."""
    settings = network.settings
    if settings.weights == "none":
        return {}
    if settings.weights == "coco":
        given = _coco()
    elif settings.weights == "imagenet":
        given = _imagenet(IMAGENET[settings.backbone])
    else:
        given = _read(folder / settings.weights)
    return _fit(given, network)


def _coco() -> Weights:
    source = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
    try:
        weights: Weights = source.get_state_dict(check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise AldetError(
            f"The COCO weights could not be downloaded ({error}). Fetch {source.url} yourself, "
            "put it in weights/ and set model.weights to its name; or set it to imagenet."
        ) from error
    return _for_default_eps(weights)


def _for_default_eps(coco: Weights) -> Weights:
    """torchvision runs the COCO weights with a batch-norm epsilon of 0: rescale to match.

    Taking the epsilon off the variances instead would round a dead channel's to zero.
    """
    rescaled = dict(coco)
    for key in [key for key in coco if key.endswith("running_var")]:
        scale, variance = key.replace("running_var", "weight"), coco[key].double().clamp(min=1e-45)
        rescaled[scale] = (coco[scale] * (1 + NORM_EPS / variance).sqrt()).float()
    return rescaled


def _imagenet(name: str) -> Weights:
    import timm  # slow to import

    try:
        model = timm.create_model(name, pretrained=True)
    except Exception as error:  # the hub's client has many kinds, with no common base
        raise AldetError(
            f"The ImageNet weights {name} could not be downloaded from huggingface.co ({error}). "
            "Put the backbone's state dict in weights/ and set model.weights to its name."
        ) from error
    config = timm.data.resolve_model_data_config(model)  # type: ignore[attr-defined]
    scale = {key: torch.tensor(config[key]).view(3, 1, 1) for key in NORMALISATION}
    return dict(model.state_dict()) | scale


def _read(path: Path) -> Weights:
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
    is_coco = hashlib.sha256(path.read_bytes()).hexdigest().startswith(COCO_SHA256)
    return _for_default_eps(weights) if is_coco else weights


def _fit(given: Weights, network: Network) -> Weights:
    """Take a whole detector but its predictors, or a backbone alone: never part of either."""
    if "conv1.weight" in given:  # a ResNet classifier
        given = {key if key in NORMALISATION else BODY + key: v for key, v in given.items()}
    given, prefixes = network.claim(given)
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
