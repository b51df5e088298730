"""The device that models run on."""

from functools import cache
from typing import TypeVar

import torch
from torch import nn

Module = TypeVar("Module", bound=nn.Module)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_best_device(module: Module) -> Module:
    module.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return module


@cache
def has_bfloat16(device: str) -> bool:
    """In hardware: emulating it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def compute_dtype(precision: str) -> torch.dtype:
    """Of maps and hidden layers. Weights, boxes, scores and losses stay float32."""
    mixed = precision == "mixed" and has_bfloat16(best_device().type)
    return torch.bfloat16 if mixed else torch.float32


def autocast(dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(best_device().type, torch.bfloat16, dtype == torch.bfloat16)


def arithmetic() -> str:
    """All that decides how this machine rounds."""
    return f"{torch.__version__} {torch.backends.cpu.get_cpu_capability()} {best_device().type}"
