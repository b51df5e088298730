"""Running a detector over many images."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.backbones import fold_norms
from aldet.detectors.base import Detector, Size
from aldet.detectors.inputs import in_order, sizes_of, stream
from aldet.detectors.rcnn.evidence import RcnnReader
from aldet.detectors.rcnn.network import Rcnn
from aldet.detectors.ssd.evidence import SsdReader
from aldet.detectors.ssd.network import Ssd
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need
from aldet.records.images import Image, ImageSet


def detect(detector: Detector, images: ImageSet) -> Iterator[Detections]:
    """Each image's detections, with dropout off. Of an ensemble, the first member's."""
    for evidence in gather(detector, images, Need.DETECTIONS, for_ap=True):
        yield evidence.samples[0]


@torch.inference_mode()
def gather(
    detector: Detector,
    images: ImageSet,
    needs: Need,
    passes: int = 0,
    seed: int = 0,
    for_ap: bool = False,
) -> Iterator[Evidence]:
    """Each image's evidence in turn, so that memory does not grow with the pool.

    `passes` is the number of dropout samples. With 0, there is one pass with dropout off.
    """
    detector = copy.deepcopy(detector).eval()
    for member in (each for each in detector.modules() if isinstance(each, Detector)):
        fold_norms(member.body)
        member.body.register_forward_hook(_refuse_overflow)
    read: Callable[[list[Tensor]], list[Evidence]]
    if isinstance(detector, Ssd):
        read = SsdReader(detector, needs, passes, seed, for_ap)
    else:
        assert isinstance(detector, Rcnn)
        read = RcnnReader(detector, needs, passes, seed)
    batches = in_order(detector, len(images))
    for indices, batch in zip(batches, stream(detector, images, batches), strict=True):
        for index, size, evidence in zip(indices, sizes_of(batch), read(batch), strict=True):
            yield _in_image_pixels(evidence, size, images.images[index])


def _refuse_overflow(_body: object, _inputs: object, maps: dict[str, Tensor]) -> None:
    if not all(each.sum().isfinite() for each in maps.values()):
        raise AldetError("The model's features are not finite. Lower train.lr and train again.")


def _in_image_pixels(evidence: Evidence, size: Size, image: Image) -> Evidence:
    scale = np.array([image.width / size[1], image.height / size[0]] * 2, np.float32)

    def scaled(detections: Detections) -> Detections:
        return replace(detections, boxes=detections.boxes * scale)

    consensus = scaled(evidence.consensus) if evidence.consensus else None
    return replace(evidence, samples=tuple(map(scaled, evidence.samples)), consensus=consensus)
