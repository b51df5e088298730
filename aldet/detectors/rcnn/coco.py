"""torchvision's Faster R-CNN weights for COCO."""

import hashlib
from pathlib import Path

from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from aldet.detectors.networks.backbones import Weights
from aldet.records.errors import AldetError

NORM_EPS = 1e-5
SHA256 = "258fb6c6"  # the start of it, which torchvision puts in the file's name


def is_coco_file(path: Path) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest().startswith(SHA256)


def download_coco() -> Weights:
    source = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
    try:
        weights: Weights = source.get_state_dict(check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise AldetError(
            f"The COCO weights could not be downloaded ({error}). Fetch {source.url} yourself, "
            "put it in weights/ and set model.weights to its name; or set it to imagenet."
        ) from error
    return for_default_eps(weights)


def for_default_eps(coco: Weights) -> Weights:
    """torchvision runs the COCO weights with a batch-norm epsilon of 0: rescale to match.

    Taking the epsilon off the variances instead would round a dead channel's to zero.
    """
    rescaled = dict(coco)
    for key in [key for key in coco if key.endswith("running_var")]:
        scale, variance = key.replace("running_var", "weight"), coco[key].double().clamp(min=1e-45)
        rescaled[scale] = (coco[scale] * (1 + NORM_EPS / variance).sqrt()).float()
    return rescaled
