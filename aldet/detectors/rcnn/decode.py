"""From head outputs to boxes, by torchvision's rules and thresholds.

Unlike torchvision, a whole batch goes at once, only the boxes that can survive are decoded, and
each detection keeps its whole class distribution.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from aldet.detectors.networks.backbones import Size
from aldet.detectors.networks.box_coder import BoxCoder
from aldet.detectors.nms import nms_mask
from aldet.records.evidence import LEAST_CONFIDENCE, Detections

RPN_CODER, BOX_CODER = BoxCoder(1.0, 1.0), BoxCoder(10.0, 5.0)
RPN_NMS_IOU, NMS_IOU = 0.7, 0.5


@dataclass(frozen=True)
class Proposals:
    boxes: Tensor  # (B, R, 4), best first
    real: Tensor  # (B, R): the rest is padding


def decode_proposals(
    outputs: list[tuple[Tensor, Tensor]], anchors: Tensor, sizes: list[Size], most: int
) -> Proposals:
    """Logits (B, H, W, A) and offsets (B, H, W, 4A) a level, and all levels' anchors."""
    images, first, levels = torch.arange(len(sizes), device=anchors.device)[:, None], 0, []
    for level, (logits, deltas) in enumerate(outputs):
        count, per_cell = logits[0].numel(), logits.shape[-1]
        top, best = logits.flatten(1).topk(min(most, count))
        deltas = deltas.flatten(1, 2).unflatten(2, (per_cell, 4))
        group = (images * len(outputs) + level).expand_as(best)
        levels.append((top, deltas[images, best // per_cell, best % per_cell], best + first, group))
        first += count
    scores, offsets, chosen, groups = (torch.cat(each, dim=1) for each in zip(*levels, strict=True))
    boxes = RPN_CODER.decode(offsets, anchors[chosen])
    boxes, usable = _clip(boxes, _limits(sizes, boxes)[:, None], 1e-3)
    boxes = boxes.where(usable[..., None], 0)  # an empty box suppresses nothing
    kept = nms_mask(boxes.flatten(0, 1), scores.flatten(), groups.flatten(), RPN_NMS_IOU)
    kept = kept.view_as(usable) & usable
    order = scores.where(kept, -torch.inf).argsort(descending=True, stable=True)[:, :most]
    return Proposals(boxes[images, order], kept[images, order])


def decode_detections(
    logits: Tensor,
    offsets: Tensor,
    proposals: Proposals,
    sizes: list[Size],
    most: int,
    support: bool = False,
) -> list[Detections]:
    """Logits (B * R, K) and offsets (B * R, 4K) -> detections in the canvas's pixels."""
    p = logits.softmax(dim=1).unflatten(0, proposals.real.shape)
    likely = (p[..., 1:] > LEAST_CONFIDENCE) & proposals.real[..., None]
    image, classes, roi = likely.transpose(1, 2).nonzero().T  # sorted by image and class
    offsets = offsets.reshape(*p.shape, 4)[image, roi, classes + 1]
    boxes = BOX_CODER.decode(offsets, proposals.boxes[image, roi])
    boxes, usable = _clip(boxes, _limits(sizes, boxes)[image], 1e-2)
    boxes, scores = boxes.where(usable[:, None], 0), p[image, roi, classes + 1]
    kept = nms_mask(boxes, scores, image * p.shape[2] + classes, NMS_IOU) & usable

    on_host = (each.cpu().numpy() for each in (image, kept, scores, boxes, classes, p[image, roi]))
    owner, is_kept, confidence, corners, kinds, distributions = on_host
    starts, detections = np.searchsorted(owner, np.arange(len(sizes) + 1)), []
    for start, end in pairwise(starts):
        rows = start + np.flatnonzero(is_kept[start:end])
        rows = rows[np.argsort(-confidence[rows], kind="stable")[:most]]
        found = Detections(corners[rows], kinds[rows], confidence[rows], distributions[rows])
        detections.append(found.supported_by(corners[start:end]) if support else found)
    return detections


def _clip(boxes: Tensor, limits: Tensor, min_side: float) -> tuple[Tensor, Tensor]:
    """Boxes cut to their image, and whether anything is left of each."""
    boxes = boxes.clamp(min=0).minimum(limits)
    return boxes, (boxes[..., 2:] - boxes[..., :2] >= min_side).all(dim=-1)


def _limits(sizes: list[Size], like: Tensor) -> Tensor:
    limits = torch.tensor([(width, height, width, height) for height, width in sizes])
    return limits.to(like, non_blocking=True)
