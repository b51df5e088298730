"""Tensor operations that several families need."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def as_arrays(weights: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {name: each.detach().cpu().contiguous().numpy() for name, each in weights.items()}


def as_tensors(weights: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(each) for name, each in weights.items()}


def padded(rows: list[Tensor], device: torch.device) -> Tensor:
    """(n, ...) an image, on the host -> (B, largest n, ...) on the device, filled with zeros."""
    blank = rows[0].new_zeros(1, *rows[0].shape[1:])  # the whole batch may be without a row
    return pad_sequence([*rows, blank], batch_first=True)[:-1].to(device, non_blocking=True)


def mostly_within(boxes: Tensor, regions: Tensor) -> Tensor:
    """(..., N): which of (..., N, 4) boxes have over half their area in one of (..., k, 4)."""
    start = torch.maximum(boxes[..., :, None, :2], regions[..., None, :, :2])
    end = torch.minimum(boxes[..., :, None, 2:], regions[..., None, :, 2:])
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(dim=-1, keepdim=True)
    return (2 * (end - start).clamp(min=0).prod(dim=-1) > areas).any(dim=-1)
