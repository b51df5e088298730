"""Merging a batch norm into the convolution before it.

Both ways take a module's children to run in the order in which they are listed.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.ops import FrozenBatchNorm2d


class AbsorbedNorm(FrozenBatchNorm2d):
    """Only holds the statistics, which a `NormedConv` applies."""

    def forward(self, x: Tensor) -> Tensor:
        return x


class NormedConv(nn.Module):
    """Scales its few weights by the frozen norm after it, which then skips the many pixels."""

    def __init__(self, conv: nn.Conv2d, norm: AbsorbedNorm) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self.geometry: tuple[Any, ...] = conv.stride, conv.padding, conv.dilation, conv.groups
        self.norm = (norm,)  # in a tuple, so that it is not stored twice

    def forward(self, x: Tensor) -> Tensor:
        (norm,) = self.norm
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        mean = norm.running_mean if self.bias is None else norm.running_mean - self.bias
        weight, bias = self.weight * scale.view(-1, 1, 1, 1), norm.bias - mean * scale
        return F.conv2d(x, weight, bias, *self.geometry)


def absorb_frozen_norms(network: nn.Module) -> None:
    """The convolutions can still learn, and all weights keep their names."""
    for module in list(network.modules()):
        for (first, conv), (second, norm) in pairwise(list(module.named_children())):
            if not isinstance(conv, nn.Conv2d) or conv.padding_mode != "zeros":
                continue
            if isinstance(norm, FrozenBatchNorm2d):
                absorbed = AbsorbedNorm(conv.out_channels, norm.eps)
                absorbed.load_state_dict(norm.state_dict())
                setattr(module, first, NormedConv(conv, absorbed))
                setattr(module, second, absorbed)


def _is_trained_norm(module: nn.Module) -> bool:
    return isinstance(module, nn.BatchNorm2d)


@torch.no_grad()
def fold_norms(network: nn.Module, is_norm: Callable[[nn.Module], bool] = _is_trained_norm) -> None:
    """Merge batch norms into the convolutions before them, for inference."""
    for module in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv2d) and is_norm(norm):
                mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
                stored, eps = norm.state_dict(), getattr(norm, "eps", 1e-5)
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, eps, stored["weight"], stored["bias"]
                )
                setattr(module, name, nn.Identity())
