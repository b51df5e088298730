"""Fetching the starting weights, once for all cycles."""

from aldet.detectors.checkpoint import save_weights
from aldet.detectors.pretrained import fetch
from aldet.study.folder import Study


def pretrained(study: Study) -> None:
    weights = fetch(study.settings.model, study.root / "weights")
    save_weights(study.built("pretrained.safetensors"), weights)
