"""A CUDA device for machines without one.

Every tensor stays on the CPU, and a flag on its storage says where it pretends to be. What CUDA
refuses raises here too, and the calls at which the host would wait for the device are counted.
It knows nothing of real kernels, of NCCL, or of what other threads do.
"""

import inspect
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

READS_A_VALUE = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__"}
SIZED_BY_VALUES = {"nonzero", "bincount", "unique", "masked_select", "nms"}
FROM_PYTHON = {"tensor", "as_tensor", "new_tensor"}
FOLLOWS_ITS_FIRST = {"copy_", "__deepcopy__", "_has_compatible_shallow_copy_type"}
LIBRARIES = {"transformers", "ultralytics"}


@contextmanager
def pretend_cuda():
    """Yields a counter of the waits, by the name of the call, or of the library that made it."""
    replaced = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.is_bf16_supported": lambda **_: True,
        "torch.cuda.is_current_stream_capturing": lambda: False,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.set_device": lambda _: None,
        "torch.cuda.get_device_properties": lambda _: SimpleNamespace(name="", total_memory=2**30),
        "torch.accelerator.current_accelerator": lambda **_: None,
        "torch.Tensor.pin_memory": _pin,
        "torch.Generator": _Generator,
        "torch.autocast": _Autocast,
    }
    with ExitStack() as stack:
        for name, stand_in in replaced.items():
            stack.enter_context(patch(name, stand_in))
        yield stack.enter_context(_Device()).waits


def _tensors(*trees):
    """Every call passes through here, and torch's own `tree_leaves` takes several times as long."""
    found = []
    for tree in trees:
        if isinstance(tree, Tensor):
            found.append(tree)
        elif isinstance(tree, (list, tuple, dict)):
            found += _tensors(*(tree.values() if isinstance(tree, dict) else tree))
    return found


def _on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _put_on_gpu(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = True
    return result


def _pin(tensor):
    if tensor.is_cuda:
        raise RuntimeError("only a tensor on the CPU can be pinned")
    return tensor


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_gpu = torch.device(device).type == "cuda"
        return generator


class _Autocast(torch.autocast):
    def __init__(self, device_type, *others, **options):
        super().__init__("cpu", *others, **options)


class _Device(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_function__(self, call, types, args=(), kwargs=None):
        name, kwargs = call.__name__, dict(kwargs or {})
        if name in ("_parse_to", "__set__"):
            return call(*args, **kwargs)
        if name == "__get__":
            return self._attribute(call, args[0])
        if name in ("to", "type_as"):
            return self._copy(*args, **kwargs)
        if name in ("cpu", "cuda"):
            return self._copy(args[0], name)
        gpu = self._check(name, args, kwargs)
        if (device := kwargs.pop("device", None)) is not None:
            gpu = torch.device(device).type == "cuda"
        if (drawn := kwargs.get("generator")) and getattr(drawn, "on_gpu", False) != gpu:
            raise RuntimeError(f"{name} got a generator of another device")
        result = call(*args, **kwargs)
        if gpu and name in FROM_PYTHON and not (isinstance(result, Tensor) and _on_gpu(result)):
            self._wait(name)
            result = result.clone()
        return _put_on_gpu(result) if gpu else result

    def _attribute(self, getter, tensor):
        value, name = getter(tensor), getter.__self__.__name__
        if not _on_gpu(tensor):
            return value
        pretended = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}
        return pretended.get(name, _put_on_gpu(value))  # such as .grad

    def _copy(self, tensor, *where, copy=False, **options):
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*where, **options)
        was = _on_gpu(tensor)
        if like := _tensors(where):
            gpu = _on_gpu(like[0])
        else:
            gpu = was if device is None else device.type == "cuda"
        if was and not gpu and non_blocking:
            raise RuntimeError("the host would read this copy before it has arrived")
        if gpu != was and not non_blocking:
            self._wait("copy")
        layout = layout or torch.preserve_format
        result = tensor.to(dtype or tensor.dtype, copy=copy or gpu != was, memory_format=layout)
        return _put_on_gpu(result) if gpu else result

    def _check(self, name, args, kwargs):
        """Whether the call runs on the GPU."""
        operands, indices = _tensors(args, kwargs), []
        if name in FOLLOWS_ITS_FIRST:
            return _on_gpu(args[0])
        if name in ("__getitem__", "__setitem__"):  # an index may lie on the host
            operands, indices = _tensors(args[0], args[2:]), _tensors(args[1])
        if not any(map(_on_gpu, operands + indices)):
            return False
        if any(each.ndim and not _on_gpu(each) for each in operands):
            raise RuntimeError(f"{name} got tensors on both cuda and cpu")
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on cuda cannot become an array")
        masks = any(each.dtype == torch.bool for each in indices)
        if masks or name in READS_A_VALUE | SIZED_BY_VALUES or (name, len(args)) == ("where", 1):
            self._wait(name)
        return True

    def _wait(self, name):
        frame, package = inspect.currentframe(), ""
        while frame and package not in LIBRARIES | {"aldet"}:
            frame, package = frame.f_back, frame.f_globals.get("__name__", "").partition(".")[0]
        self.waits[package if package in LIBRARIES else name] += 1
