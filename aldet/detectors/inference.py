"""Running a detector over many images: the trunk once an image, then each thinned sample."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.decode import decode_detections, decode_proposals
from aldet.detectors.faster_rcnn import Detector, Size
from aldet.detectors.inputs import in_order, sizes_of, stream
from aldet.detectors.thinned import Masks, ThinnedHeads, no_dropout
from aldet.detectors.trunk import fold_norms
from aldet.records.boxes import Floats
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need
from aldet.records.images import Image, ImageSet


def detect(detector: Detector, images: ImageSet) -> Iterator[Detections]:
    """Each image's detections, with dropout off."""
    for evidence in gather(detector, images, [no_dropout(detector.settings)], Need.DETECTIONS):
        yield evidence.samples[0]


@torch.inference_mode()
def gather(
    detector: Detector, images: ImageSet, masks: list[Masks], needs: Need
) -> Iterator[Evidence]:
    """Each image's evidence in turn, so that memory does not grow with the pool."""
    detector = copy.deepcopy(detector).eval()
    fold_norms(detector.backbone.body)
    networks = [ThinnedHeads(detector, each) for each in masks]
    batches = in_order(detector, len(images))
    pixels = stream(images, batches, detector.settings.image_size)
    for indices, batch in zip(batches, pixels, strict=True):
        levels = list(detector.backbone.fpn(detector.body_features(batch)).values())
        sizes = sizes_of(batch)
        samples, maps = _sample(detector, networks, levels, sizes, needs)
        for slot, (index, size) in enumerate(zip(indices, sizes, strict=True)):
            yield Evidence(
                tuple(_rescale(each[slot], size, images.images[index]) for each in samples),
                _unpadded([level[slot] for level in maps], size, detector.settings.strides[0]),
            )


def _sample(
    detector: Detector,
    networks: list[ThinnedHeads],
    levels: list[Tensor],
    sizes: list[Size],
    needs: Need,
) -> tuple[list[list[Detections]], list[Floats]]:
    """Detections by sample and image, and objectness (B, T, A, H, W) by level."""
    if not all(level.sum().isfinite() for level in levels):
        raise AldetError("The model's features are not finite. Lower train.lr and train again.")
    (anchors,) = detector.rpn.anchor_generator(detector.image_list(sizes[:1]), levels)
    per_level = anchors.split([level[0, 0].numel() * networks[0].anchors for level in levels])
    samples, objectness = [], []
    for network in networks:
        outputs = [network.propose(level) for level in levels]
        if Need.OBJECTNESS in needs:
            objectness.append([logits.sigmoid().permute(0, 3, 1, 2) for logits, _ in outputs])
        if Need.DETECTIONS in needs:
            proposals = decode_proposals(detector, outputs, per_level, sizes)
            logits, offsets = network.classify(levels, proposals)
            samples.append(decode_detections(detector, logits, offsets, proposals, sizes))
    maps = [torch.stack(level, dim=1).cpu().numpy() for level in zip(*objectness, strict=True)]
    return samples, maps


def _rescale(detections: Detections, size: Size, image: Image) -> Detections:
    scale = np.array([image.width / size[1], image.height / size[0]] * 2, np.float32)
    return replace(detections, boxes=detections.boxes * scale)


def _unpadded(maps: list[Floats], size: Size, finest: int) -> tuple[Floats, ...]:
    cells = [[math.ceil(side / (finest << level)) for side in size] for level in range(len(maps))]
    return tuple(level[..., :rows, :cols] for level, (rows, cols) in zip(maps, cells, strict=True))
