"""What SSD's head says about each anchor, and the four uncertainties of Choi et al.

A plain head is a mixture of one component with no spreads, so one record serves all three.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from aldet.detectors.networks.box_coder import BoxCoder
from aldet.detectors.ssd.family import SsdSettings

CODER = BoxCoder(10.0, 5.0)
MIN_LOG_VARIANCE = -9.0  # a perfectly fitted offset must not drive the likelihood to infinity


@dataclass(frozen=True)
class Mixture:
    """Any leading dimensions, then K components, and 4 offsets or C classes with background."""

    mu: Tensor  # (..., K, 4)
    raw_variance: Tensor | None  # (..., K, 4), before the sigmoid; None in a plain head
    raw_pi: Tensor  # (..., K, 4), before the softmax over K
    m: Tensor  # (..., K, C) logits
    raw_v: Tensor | None  # (..., K, C): the logits' variances, which only gmm has
    raw_w: Tensor  # (..., K, 1)

    @property
    def log_variance(self) -> Tensor:
        assert self.raw_variance is not None
        return F.logsigmoid(self.raw_variance).clamp(min=MIN_LOG_VARIANCE)

    def offsets(self) -> Tensor:
        """(..., 4)"""
        return _mean(self.mu, self.raw_pi)

    def probabilities(self) -> Tensor:
        """(..., C)"""
        return _mean(self.m.softmax(dim=-1), self.raw_w)

    def uncertainties(self, classes: Tensor) -> Tensor:
        """For N anchors and their classes (N,): (N, 4), in the order of UNCERTAINTIES."""
        p = self.m.softmax(dim=-1)
        noise = p * (1 - p) if self.raw_v is None else self.raw_v.sigmoid()
        location = [self.log_variance.exp(), (self.mu - self.offsets()[:, None]) ** 2]
        of_class = [noise, (p - self.probabilities()[:, None]) ** 2]
        return torch.stack(
            [_mean(each, self.raw_pi).amax(dim=1) for each in location]
            + [_mean(each, self.raw_w).gather(1, classes[:, None])[:, 0] for each in of_class],
            dim=1,
        )


def _mean(values: Tensor, raw_weights: Tensor) -> Tensor:
    """Over the components."""
    if values.shape[-2] == 1:
        return values[..., 0, :]
    return (raw_weights.softmax(dim=-2) * values).sum(dim=-2)


class Layout:
    """The order of an anchor's outputs."""

    def __init__(self, settings: SsdSettings, classes: int) -> None:
        mixture = settings.head != "plain"
        self.components = settings.components if mixture else 1
        weighted = self.components > 1  # a lone component's weight is 1, and needs no output
        gmm = settings.head == "gmm"
        self.widths = [4, 4 * mixture, 4 * weighted, classes, classes * gmm, int(weighted)]
        self.outputs = self.components * sum(self.widths)

    def split(self, raw: Tensor) -> Mixture:
        """(..., outputs) -> views of it."""
        parts = raw.unflatten(-1, (self.components, -1)).split(self.widths, dim=-1)
        mu, variance, pi, m, v, w = (part if part.shape[-1] else None for part in parts)
        assert mu is not None and m is not None
        if pi is None or w is None:
            pi = w = raw.new_zeros(()).expand(*mu.shape[:-1], 1)
        return Mixture(mu, variance, pi, m, v, w)
