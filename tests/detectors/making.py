"""Networks and their evidence, without a study around them."""

import copy

import torch

from aldet.datasets.pixels import file_digest
from aldet.detectors.model import detector_for
from aldet.detectors.networks.inference import NetworkPredictor
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need, Request
from aldet.records.images import Image, ImageSet
from tests.making import picture


def start(model, classes, seed=0, folder=None):
    """With the weights that `model` names if a folder is given, and else with random ones."""
    detector = detector_for(model)
    return detector.start(classes, detector.pretrained(folder) if folder else Checkpoint(), seed)


def evidence_of(network, images, needs, passes=0, seed=0, for_ap=False, stored=False):
    predictor = NetworkPredictor(copy.deepcopy(network), stored)
    return predictor.evidence(images, Request(needs, passes, seed, for_ap))


def detect(network, images):
    return (e.samples[0] for e in evidence_of(network, images, Need.DETECTIONS, for_ap=True))


def one_image(folder, seed=0):
    path = picture(folder / "a.png", seed=seed)
    return ImageSet(folder, [Image("a", path.name, 64, 36, file_digest(path))])


def target_of(boxes, labels, ignored=()):
    return {
        "boxes": torch.as_tensor(boxes, dtype=torch.float32).view(-1, 4),
        "labels": torch.as_tensor(labels, dtype=torch.int64),
        "ignored": torch.as_tensor(ignored, dtype=torch.float32).view(-1, 4),
    }
