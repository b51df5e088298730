"""Running a detector over many images."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aldet.detectors.backbones import fold_norms
from aldet.detectors.base import Body, Detector, Size
from aldet.detectors.features import FeatureStore
from aldet.detectors.inputs import in_order, stream
from aldet.detectors.rcnn.evidence import RcnnReader
from aldet.detectors.ssd.evidence import SsdReader
from aldet.detectors.ssd.network import Ssd
from aldet.detectors.views import VIEWS
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need, View
from aldet.records.images import Image, ImageSet

Reader = Callable[[list[Body], list[Size]], list[Evidence]]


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
    batches: list[list[int]] | None = None,
    features: Path | None = None,
) -> Iterator[Evidence]:
    """The evidence of each image, or of those in `batches`, in turn: memory does not grow.

    `passes` is the number of dropout samples. With 0, there is one pass with dropout off.
    `features` is the store of a frozen backbone's maps.
    """
    detector = copy.deepcopy(detector).eval()
    members: list[Any] = [detector, *(detector.peers if Need.CONSENSUS in needs else [])]
    for member in members:
        fold_norms(member.body)
    read: Reader = (
        SsdReader(members, needs, passes, seed, for_ap)
        if isinstance(detector, Ssd)
        else RcnnReader(members, needs, passes, seed)
    )
    batches = in_order(detector, len(images)) if batches is None else batches
    stored = FeatureStore(detector, features).bodies(images, batches) if features else None
    decoded = stream(detector, images, batches)  # it starts only if it is asked
    for batch in batches:
        shown = [images.images[index] for index in batch]
        sizes = [detector.size_for(image.width, image.height) for image in shown]
        pixels = next(decoded) if Need.VIEWS in needs or not stored else []
        if stored:
            bodies = [next(stored)] * len(members)
        else:
            bodies = [_finite(member.body_features(pixels)) for member in members]
        found = read(bodies, sizes)
        for view in VIEWS if Need.VIEWS in needs else []:
            seen = read([detector.body_features([view.pixels(each) for each in pixels])], sizes)
            found = [
                replace(
                    e, views=(*e.views, View(view.boxes(e.samples[0].boxes, size), s.samples[0]))
                )
                for e, s, size in zip(found, seen, sizes, strict=True)
            ]
        yield from map(_in_image_pixels, found, sizes, shown)


def _finite(body: Body) -> Body:
    if not torch.stack([each.sum() for each in body.values()]).isfinite().all():
        raise AldetError("The model's features are not finite. Lower train.lr and train again.")
    return body


def _in_image_pixels(evidence: Evidence, size: Size, image: Image) -> Evidence:
    scale = np.array([image.width / size[1], image.height / size[0]] * 2, np.float32)

    def scaled(detections: Detections) -> Detections:
        return replace(detections, boxes=detections.boxes * scale)

    consensus = scaled(evidence.consensus) if evidence.consensus else None
    return replace(evidence, samples=tuple(map(scaled, evidence.samples)), consensus=consensus)
