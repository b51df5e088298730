"""From head outputs to boxes, by torchvision's rules and thresholds.

Unlike torchvision, only the boxes that can survive are decoded, and each detection keeps
its whole class distribution.
"""

import torch
from torch import Tensor
from torchvision.ops import batched_nms, nms

from aldet.detectors.base import Size
from aldet.detectors.rcnn.network import Rcnn
from aldet.records.evidence import Detections


def _clip(boxes: Tensor, limits: Tensor, min_side: float) -> tuple[Tensor, Tensor]:
    """Boxes cut to their image, and whether anything is left of each."""
    boxes = boxes.clamp(min=0).minimum(limits)
    return boxes, (boxes[..., 2:] - boxes[..., :2] >= min_side).all(dim=-1)


def _limits(sizes: list[Size], like: Tensor) -> Tensor:
    return like.new_tensor([(width, height, width, height) for height, width in sizes])


def decode_proposals(
    detector: Rcnn,
    outputs: list[tuple[Tensor, Tensor]],
    anchors: list[Tensor],
    sizes: list[Size],
) -> list[Tensor]:
    """Logits (B, H, W, A), offsets (B, H, W, 4A) and anchors a level -> (n, 4) an image."""
    rpn, most = detector.rpn, detector.settings.proposals
    found: list[list[Tensor]] = [[] for _ in sizes]
    for (logits, offsets), grid in zip(outputs, anchors, strict=True):
        scores, best = logits.flatten(1).topk(min(most, len(grid)))
        per_cell = logits.shape[-1]
        images = torch.arange(len(sizes), device=best.device)[:, None]
        offsets = offsets.flatten(1, 2).unflatten(2, (per_cell, 4))
        offsets = offsets[images, best // per_cell, best % per_cell]
        boxes = rpn.box_coder.decode_single(offsets.flatten(0, 1), grid[best.flatten()])
        limits = _limits(sizes, boxes)[:, None]
        boxes, usable = _clip(boxes.view(len(sizes), -1, 4), limits, rpn.min_size)
        rows = torch.cat([boxes, scores[..., None]], dim=-1)  # (B, most, 5)
        for image, levels in enumerate(found):
            candidates = rows[image][usable[image]]
            levels.append(candidates[nms(candidates[:, :4], candidates[:, 4], rpn.nms_thresh)])
    merged = map(torch.cat, found)
    return [rows[rows[:, 4].argsort(descending=True, stable=True)[:most], :4] for rows in merged]


def decode_detections(
    detector: Rcnn, logits: Tensor, offsets: Tensor, proposals: list[Tensor], sizes: list[Size]
) -> list[Detections]:
    """Logits (R, K) and offsets (R, 4K) of all proposals -> detections in the canvas's pixels."""
    heads, probabilities = detector.roi_heads, logits.softmax(dim=1)
    counts = torch.tensor([len(each) for each in proposals], device=logits.device)
    roi, classes = torch.where(probabilities[:, 1:] > heads.score_thresh)
    image = torch.repeat_interleave(counts)[roi]
    offsets = offsets.unflatten(1, (-1, 4))[roi, classes + 1]
    boxes = heads.box_coder.decode_single(offsets, torch.cat(proposals)[roi])
    boxes, usable = _clip(boxes, _limits(sizes, boxes)[image], 1e-2)
    scores = probabilities[roi, classes + 1]
    detections = []
    for index in range(len(sizes)):
        (rows,) = torch.where(usable & (image == index))
        kept = batched_nms(boxes[rows], scores[rows], classes[rows], heads.nms_thresh)
        rows = rows[kept[: heads.detections_per_img]]
        columns = boxes[rows], classes[rows], probabilities[roi[rows]]
        detections.append(Detections(*(column.cpu().numpy() for column in columns)))
    return detections
