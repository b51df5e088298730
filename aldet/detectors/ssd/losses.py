"""SSD's loss, and the mixture likelihoods that take its place. All are in log space."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from aldet.detectors.networks.settings import ClassLoss
from aldet.detectors.ssd.heads import Layout, Mixture

NEGATIVES_PER_POSITIVE = 3
IGNORED = -1  # the class of an anchor in an ignore region


def location_loss(mixture: Mixture, g: Tensor) -> Tensor:
    """(N,) for true offsets g (N, 4): -ln sum_k pi_k N(g | mu_k, variance_k), over the four."""
    if mixture.raw_variance is None:
        return F.smooth_l1_loss(mixture.mu[:, 0], g, reduction="none").sum(dim=1)
    log_variance, squares = mixture.log_variance, (g[:, None] - mixture.mu) ** 2
    log_density = -(squares * torch.exp(-log_variance) + log_variance + math.log(2 * math.pi)) / 2
    return -torch.logsumexp(mixture.raw_pi.log_softmax(dim=1) + log_density, dim=1).sum(dim=1)


def class_loss(mixture: Mixture, y: Tensor, noise: Tensor | None, kind: ClassLoss) -> Tensor:
    """(...) for classes y (...). `noise` (..., K, C) is standard normal, and only gmm uses it."""
    z = mixture.m
    if mixture.raw_v is not None and noise is not None:
        z = z + torch.exp(F.logsigmoid(mixture.raw_v) / 2) * noise  # sqrt(v), with a finite slope
    index = y[..., None, None].expand(*z.shape[:-1], 1)
    log_p = z.gather(-1, index)[..., 0] - z.logsumexp(dim=-1)  # (..., K)
    log_w = mixture.raw_w[..., 0] - mixture.raw_w[..., 0].logsumexp(dim=-1, keepdim=True)
    if kind == "type1":
        return -(log_w.exp() * log_p).sum(dim=-1)
    return -(log_w + log_p).logsumexp(dim=-1)


def multibox_loss(
    raw: Tensor,
    outputs_at: Callable[[Tensor], Tensor],
    layout: Layout,
    y: Tensor,
    g: Tensor,
    kind: ClassLoss,
) -> Tensor:
    """Each image's summed loss (B,), from classes (B, A) and the offsets (positives, 4) of the
    anchors whose class is above 0.

    The outputs `raw` (B, A, O) only choose the hard negatives. `outputs_at(mask)` is `raw[mask]`
    with a gradient.
    """
    positive, everything = y > 0, layout.split(raw)
    # Mining and the loss share one draw of the noise.
    noise = None if everything.raw_v is None else torch.randn_like(everything.m)
    background = class_loss(everything, y.clamp(min=0), noise, kind).masked_fill(y != 0, -math.inf)
    wanted = NEGATIVES_PER_POSITIVE * positive.sum(dim=1, keepdim=True)
    hardest = background.topk(min(int(wanted.max()), y.shape[1]), dim=1).indices
    ranks = torch.arange(hardest.shape[1], device=y.device)
    chosen = positive | torch.zeros_like(positive).scatter(1, hardest, ranks < wanted)
    chosen &= y != IGNORED

    rows, classes = outputs_at(chosen), y[chosen]
    losses = class_loss(layout.split(rows), classes, None if noise is None else noise[chosen], kind)
    located = location_loss(layout.split(rows[classes > 0]), g)
    weight = 1.0 if everything.raw_variance is None else 0.5
    sums = raw.new_zeros(len(raw)).index_add(0, chosen.nonzero()[:, 0], losses)
    return sums.index_add(0, positive.nonzero()[:, 0], weight * located)
