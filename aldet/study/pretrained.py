"""Fetching the starting weights, once for all cycles."""

from aldet.detectors.model import detector_for
from aldet.study.folder import Study


def pretrained(study: Study) -> None:
    start = detector_for(study.settings.model).pretrained(study.root / "weights")
    start.save(study.built("pretrained.safetensors"))
