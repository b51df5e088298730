"""torchvision's four losses, for a whole batch at once and in fixed shapes.

Each function gives every image's summed loss (B,), and the number of its samples (B,).
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from aldet.detectors.networks.network import TARGET_KEYS, Target
from aldet.detectors.rcnn.anchors import Grid
from aldet.detectors.rcnn.decode import BOX_CODER, RPN_CODER, Proposals
from aldet.detectors.rcnn.heads import DropoutRPNHead, joined
from aldet.detectors.rcnn.roi_align import Pyramid
from aldet.detectors.tensors import mostly_within, padded

BETA = 1 / 9  # where the smooth L1 loss turns straight
OBJECT_IOU, OBJECT_SHARE = 0.5, 0.25


def rpn_loss(
    head: DropoutRPNHead, pyramid: Pyramid, grid: Grid, targets: list[Target], mixed: torch.autocast
) -> tuple[Tensor, Tensor]:
    """Only 256 anchors an image enter the loss, so the head runs, and learns, at those alone."""
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    drawn = [grid.sample(t["boxes"].numpy(), t["ignored"].numpy(), rng) for t in targets]
    anchors, marks, truth = (np.stack(each) for each in zip(*drawn, strict=True))
    level, around, exists = grid.surroundings(anchors)
    images, count = np.arange(len(targets))[:, None], len(grid.heights)
    wanted = RPN_CODER.encode(
        *(torch.from_numpy(each).flatten(0, 1) for each in (truth, grid.boxes[anchors]))
    )
    on_host = around + grid.cells * images[..., None], exists, level + count * images
    cells, inside, maps, slots, labels, wanted = (
        torch.as_tensor(each).to(pyramid.cells.device, non_blocking=True)
        for each in (*on_host, anchors % grid.per_cell, marks, wanted)
    )

    patches = pyramid.cells.flatten(0, 1).index_select(0, cells.flatten()) * inside.view(-1, 1)
    with mixed:
        hidden = head.hidden_at(patches.unflatten(0, (-1, 9)), maps.flatten(), count * len(targets))
    out = F.linear(hidden.float(), *joined(head.cls_logits, head.bbox_pred))
    logits = out.gather(1, slots.view(-1, 1)).view_as(labels)
    offsets = _of_slot(out[:, grid.per_cell :], slots)
    objectness = F.binary_cross_entropy_with_logits(logits, (labels > 0).float(), reduction="none")
    return _total(objectness, offsets, wanted, labels)


def sample_rois(
    proposals: Proposals, targets: list[Target], count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """RoIs (B, R, 4); their classes (B, R), with -1 for padding; and their true boxes."""
    device = proposals.boxes.device
    truth, classes, ignored = (padded([t[key] for t in targets], device) for key in TARGET_KEYS)
    boxes = torch.cat([proposals.boxes, truth], dim=1)
    real = torch.cat([proposals.real, classes > 0], dim=1)
    overlap, nearest = box_iou(boxes, truth).nan_to_num().max(dim=2)
    positive = overlap >= OBJECT_IOU
    real &= positive | ~mostly_within(boxes, ignored)

    # Random keys put a share of the positives first, and then the negatives.
    keys = torch.rand(real.shape, device=device)
    rank = keys.where(real & positive, -1).argsort(descending=True).argsort()
    keys = torch.where(positive, (keys + 1).where(rank < int(OBJECT_SHARE * count), -1), keys)
    keys, chosen = keys.where(real, -1).topk(min(count, real.shape[1]))

    images = torch.arange(len(targets), device=device)[:, None]
    objects, positive = nearest[images, chosen], positive[images, chosen]
    labels = (classes[images, objects] * positive).where(keys >= 0, -1)
    return boxes[images, chosen], labels, truth[images, objects]


def box_loss(
    logits: Tensor, offsets: Tensor, rois: Tensor, labels: Tensor, truth: Tensor
) -> tuple[Tensor, Tensor]:
    """Logits (B * R, K) and offsets (B * R, 4K) of the sampled RoIs."""
    classes = labels.clamp(min=0)
    wanted = BOX_CODER.encode(truth.flatten(0, 1), rois.flatten(0, 1))
    wrong_class = F.cross_entropy(logits, classes.flatten(), reduction="none").view_as(labels)
    wanted = wanted.where(labels.view(-1, 1) > 0, 0)  # padding has no size to divide by
    return _total(wrong_class, _of_slot(offsets, classes), wanted, labels)


def _of_slot(offsets: Tensor, slots: Tensor) -> Tensor:
    """(N, 4A) -> (N, 4): those of each row's own anchor shape or class."""
    return offsets.gather(1, 4 * slots.view(-1, 1) + torch.arange(4, device=slots.device))


def _total(
    wrong_class: Tensor, offsets: Tensor, wanted: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    misplaced = F.smooth_l1_loss(offsets, wanted, beta=BETA, reduction="none").sum(dim=1)
    each = wrong_class * (labels >= 0) + misplaced.view_as(labels) * (labels > 0)
    return each.sum(dim=1), (labels >= 0).sum(dim=1)
