"""A training's progress on disk, from which it goes on exactly as if it had never stopped."""

import time
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from aldet.records.files import replacing

AFTER_AN_EPOCH, WITHIN_AN_EPOCH = 2, 60  # seconds between saves, at least
SAVING_SHARE = 0.02  # of the training's time, at most
BYTES_A_SECOND = 100e6  # assumed until a save has been timed


@dataclass
class State:
    """Random draws need no saving: each step seeds its own."""

    path: Path
    tensors: list[Tensor]  # all that training changes, in place
    losses: list[float]
    seconds: float = 0  # spent up to the last save, by all attempts
    saved: float = 0  # the clock at that time
    cost: float = 0  # the seconds that a save takes

    @classmethod
    def resume(cls, path: Path, tensors: list[Tensor]) -> State:
        cost = sum(each.nbytes for each in tensors) / BYTES_A_SECOND
        state = cls(path, tensors, [], saved=time.perf_counter(), cost=cost)
        try:
            stored = load_file(path)
        except FileNotFoundError, SafetensorError:  # a power cut can leave it empty
            return state
        state.losses, state.seconds = stored["losses"].tolist(), float(stored["seconds"])
        with torch.no_grad():
            for index, tensor in enumerate(tensors):
                tensor.copy_(stored[str(index)])
        return state

    @property
    def unsaved_seconds(self) -> float:
        return time.perf_counter() - self.saved

    def is_due(self, epoch_ended: bool) -> bool:
        pause = AFTER_AN_EPOCH if epoch_ended else WITHIN_AN_EPOCH
        return self.unsaved_seconds > max(pause, self.cost / SAVING_SHARE)

    def save(self) -> None:
        self.seconds, self.saved = self.seconds + self.unsaved_seconds, time.perf_counter()
        stored = {str(index): tensor.detach() for index, tensor in enumerate(self.tensors)}
        stored |= {"losses": torch.tensor(self.losses), "seconds": torch.tensor(self.seconds)}
        with replacing(self.path) as scratch:
            scratch.write_bytes(
                save({key: each.contiguous().cpu() for key, each in stored.items()})
            )
        self.cost = self.unsaved_seconds
