"""From settings to an untrained detector."""

from aldet.detectors.base import Detector
from aldet.detectors.rcnn.network import Rcnn
from aldet.detectors.ssd.network import Ssd
from aldet.records.sections import ModelSettings


def build(settings: ModelSettings, class_names: list[str]) -> Detector:
    return (Ssd if settings.detector == "ssd" else Rcnn)(settings, class_names)
