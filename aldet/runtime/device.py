"""The device that models run on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from textwrap import shorten

import torch
from torch import Tensor, nn

from aldet.records.errors import AldetError

DEVICE_FILES = Path("/dev")
# A CPU is fastest while a batch's maps fit its cache; a GPU wants to be kept busy.
BATCH_PIXELS = {"cpu": 1_000_000, "cuda": 8_000_000}


def best_device() -> torch.device:
    """A GPU that is there but does not work is an error: a CPU would take weeks in its place."""
    if torch.cuda.is_available():
        _start_gpu()
        return torch.device("cuda")
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _has_gpu():
        build = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "has no CUDA"
        raise _unusable(f"PyTorch {torch.__version__} {build}")
    return torch.device("cpu")


@cache
def _has_gpu() -> bool:
    """The driver's files show a card to any build of PyTorch."""
    return any(DEVICE_FILES.glob("nvidia[0-9]*")) or torch.cuda.device_count() > 0


@cache
def _start_gpu() -> None:
    try:  # a build without kernels for this card fails only when one runs
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        raise _unusable(shorten(str(error), 120)) from error
    torch.backends.cudnn.allow_tf32 = False  # so that float32 means what it does on a CPU


def _unusable(cause: str) -> AldetError:
    return AldetError(
        f"This machine has an NVIDIA GPU, but it cannot be used ({cause}). See whether "
        "`nvidia-smi` shows it as free. Then update its driver, or install the build of PyTorch "
        "that suits the driver and the card, from pytorch.org. To run on the CPU, set "
        'CUDA_VISIBLE_DEVICES="".'
    )


def describe_device(precision: str) -> str:
    """What runs must share to be compared. Models of GPU are not told apart."""
    dtype = str(compute_dtype(precision)).removeprefix("torch.")
    return f"{best_device().type} in {dtype}"


def images_at_once(image_size: list[int]) -> int:
    width, height = image_size
    return max(1, BATCH_PIXELS[best_device().type] // (height * width))


@contextmanager
def out_of_memory(remedy: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise AldetError(f"The GPU ran out of memory. {remedy}") from error


def pinned(tensor: Tensor) -> Tensor:
    """From pinned memory, a GPU copies while it computes."""
    return tensor.pin_memory() if best_device().type == "cuda" else tensor


def sent(tensor: Tensor) -> Tensor:
    """From the host to the device, without waiting for it."""
    return pinned(tensor).to(best_device(), non_blocking=True)


def fetched(tensors: list[Tensor]) -> list[Tensor]:
    """From the device to the host in float32, with one wait for all."""
    if tensors[0].is_cpu:
        return [each.float() for each in tensors]
    joined = torch.cat([each.float().flatten() for each in tensors]).cpu()
    parts = joined.split([each.numel() for each in tensors])
    return [part.view(each.shape) for part, each in zip(parts, tensors, strict=True)]


def on_best_device[Module: nn.Module](module: Module) -> Module:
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
