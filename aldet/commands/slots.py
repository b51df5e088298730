"""How a grid shares a machine: one experiment for each GPU, or for each share of the cores."""

import os

from aldet.records.errors import AldetError


def slots(gpus: list[str], processes: int, jobs: int | None) -> list[dict[str, str]]:
    """The environment of each experiment that runs at one time."""
    if 0 < len(gpus) < processes:
        raise AldetError(f"train.processes is {processes}, but there are {len(gpus)} GPUs.")
    cards = [gpus[n : n + processes] for n in range(0, len(gpus) - processes + 1, processes)]
    count = jobs or max(1, len(cards))
    if count == 1:
        return [{}]
    shared = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or _threads(count * processes)}
    return [
        shared | ({"CUDA_VISIBLE_DEVICES": ",".join(cards[n % len(cards)])} if cards else {})
        for n in range(count)
    ]


def _threads(processes: int) -> str:
    import torch

    return str(max(1, torch.get_num_threads() // processes))


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) == "":
        return []
    import torch  # slow to import

    count = torch.cuda.device_count()
    return listed.split(",")[:count] if listed else [str(n) for n in range(count)]
