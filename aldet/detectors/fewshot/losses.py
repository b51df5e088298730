"""The two stages' losses for one image. No shape depends on a value, so a GPU never waits."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from aldet.detectors.fewshot.head import Dense, Head
from aldet.detectors.fewshot.trunk import STRIDE
from aldet.detectors.tensors import mostly_within

CELLS_AN_OBJECT = 10
FINE_UP_TO, COARSE_FROM = 64, 32  # pixels of an object's side, for each level
BOX_WEIGHT, CLASS_WEIGHT = 2.0, 0.3
PROPOSED, JITTERED = 64, 48  # RoIs an image, from the first stage and from the true boxes
MOVED_FROM, NAMED_FROM = 0.3, 0.5  # the IoU from which a RoI learns its box, and its class


@dataclass(frozen=True)
class Truth:
    boxes: Tensor  # (G, 4), in pixels of the scaled image
    classes: Tensor  # (G,)
    ignored: Tensor  # (k, 4)


def dense_loss(dense: Dense, truth: Truth) -> Tensor:
    """Summed over the cells: quality focal loss (Li et al. 2020) and generalised IoU."""
    logits, located = dense.logits, 0 * dense.boxes.sum()
    targets = torch.zeros_like(logits)
    if len(truth.boxes):
        cells, quality = _assign(dense, truth)
        slots = cells * logits.shape[1] + truth.classes[:, None]
        targets.view(-1).scatter_reduce_(0, slots.flatten(), quality.flatten(), "amax")
        _, generalised = _paired_iou(dense.boxes[cells], truth.boxes[:, None])
        located = ((1 - generalised) * quality).sum()
    focus = (logits.sigmoid() - targets).square()
    wrong = F.binary_cross_entropy_with_logits(logits, targets, reduction="none") * focus
    if len(truth.ignored):
        unknown = mostly_within(dense.boxes.detach(), truth.ignored) & (targets.amax(dim=1) == 0)
        wrong = wrong * ~unknown[:, None]
    return wrong.sum() + BOX_WEIGHT * located


@torch.no_grad()
def _assign(dense: Dense, truth: Truth) -> tuple[Tensor, Tensor]:
    """Each object's cells (G, 10), and the confidence (G, 10) that they should give.

    As in TOOD (Feng et al. 2021), they are the cells inside it that already find it best.
    """
    middles = (truth.boxes[:, :2] + truth.boxes[:, 2:]) / 2
    sizes = truth.boxes[:, 2:] - truth.boxes[:, :2]
    side = sizes.prod(dim=1, keepdim=True).sqrt()
    usable = torch.where(dense.strides < STRIDE, side < FINE_UP_TO, side > COARSE_FROM)  # (G, A)
    for axis in (0, 1):  # an object smaller than a cell gets the nearest one
        reach = torch.maximum(sizes[:, axis, None], dense.strides) / 2
        usable &= (dense.centres[:, axis] - middles[:, axis, None]).abs() <= reach
    overlap = box_iou(truth.boxes, dense.boxes)
    fit = dense.logits.T[truth.classes].sigmoid() * overlap.clamp(min=1e-2).square().square()
    fit, cells = (fit * usable).topk(CELLS_AN_OBJECT, dim=1)
    overlap = overlap.gather(1, cells) * (fit > 0)

    # A cell that several objects want goes to the one that its box overlaps most.
    best = torch.zeros_like(dense.strides).scatter_reduce(
        0, cells.flatten(), overlap.flatten(), "amax"
    )
    kept = overlap >= best[cells]
    fit, overlap = fit * kept, overlap * kept
    return cells, fit / fit.amax(1, keepdim=True).clamp(min=1e-30) * overlap.amax(1, keepdim=True)


def roi_loss(head: Head, dense: Dense, truth: Truth) -> Tensor:
    """The second stage's mean losses of the box, its quality and its class."""
    rois = _sample_rois(dense, truth.boxes)
    # A last row that overlaps nothing serves an image without objects.
    boxes, classes = F.pad(truth.boxes, (0, 0, 0, 1)), F.pad(truth.classes, (0, 1))
    overlap, nearest = box_iou(rois, boxes).max(dim=1)
    refined, quality, objects = head.refine(dense, rois)

    sizes = (rois[:, 2:] - rois[:, :2]).repeat(1, 2)
    misplaced = ((refined - boxes[nearest]) / sizes).abs().sum(dim=1)
    reached, _ = _paired_iou(refined.detach(), boxes[nearest])
    wanted = (2 * reached - 0.6).clamp(0, 1)  # a half at about the IoU that counts as found
    misjudged = F.binary_cross_entropy_with_logits(quality, wanted, reduction="none")
    misnamed = F.cross_entropy(
        head.classify(objects), classes[nearest], reduction="none", label_smoothing=0.02
    )
    known = (overlap > NAMED_FROM) | ~mostly_within(rois, truth.ignored)
    return (
        _mean(misplaced, overlap > MOVED_FROM)
        + _mean(misjudged, known)
        + CLASS_WEIGHT * _mean(misnamed, overlap > NAMED_FROM)
    )


@torch.no_grad()
def _sample_rois(dense: Dense, truth: Tensor) -> Tensor:
    """(R, 4): likely proposals, and true boxes that are moved by various amounts."""
    confidence = dense.logits.amax(dim=1)
    noisy = confidence + 0.5 * torch.randn_like(confidence)
    rois = dense.boxes[noisy.topk(min(PROPOSED, len(noisy))).indices]
    if len(truth):
        drawn = truth[torch.randint(len(truth), (JITTERED,), device=truth.device)]
        amounts = 0.05 + 0.3 * torch.rand_like(drawn[:, :1])
        sizes = (drawn[:, 2:] - drawn[:, :2]).repeat(1, 2)
        rois = torch.cat([rois, drawn + torch.randn_like(drawn) * amounts * sizes])
    return torch.cat([rois[:, :2], torch.maximum(rois[:, 2:], rois[:, :2] + 2)], dim=1)


def _paired_iou(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """(..., 4) each, broadcasting -> the IoU and the generalised IoU (...)."""
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    shared = (low[..., 2:] - high[..., :2]).clamp(min=0)
    sides = shared, a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2], high[..., 2:] - low[..., :2]
    both, first, second, hull = (each[..., 0] * each[..., 1] for each in sides)
    union = (first + second - both).clamp(min=1e-6)
    return both / union, both / union - 1 + union / hull.clamp(min=1e-6)


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / where.sum().clamp(min=1)
