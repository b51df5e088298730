"""A detector's network itself, which the benchmarks adjust and time."""

from collections.abc import Iterator
from pathlib import Path

from aldet.detectors.model import FOR_AP, detector_for
from aldet.detectors.networks.family import NetworkDetector
from aldet.detectors.networks.inference import NetworkPredictor
from aldet.detectors.networks.network import Network
from aldet.records.evidence import Detections
from aldet.records.images import ImageSet
from aldet.records.sections import ModelSettings


def pretrained_network(model: ModelSettings, classes: list[str]) -> Network:
    detector = detector_for(model)
    assert isinstance(detector, NetworkDetector)
    return detector.start(classes, detector.pretrained(Path()), seed=0)


def detect(network: Network, images: ImageSet) -> Iterator[Detections]:
    return (each.samples[0] for each in NetworkPredictor(network).evidence(images, FOR_AP))
