"""The order of the training images, and how a batch is shared among passes and processes."""

from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from aldet.runtime.processes import World
from aldet.training.settings import LoopSettings


@dataclass(frozen=True)
class MicroBatch:
    """As much of a step's batch as one process takes at once."""

    images: list[int]
    number: int  # within the batch
    share: float  # of the batch's images


def plan(images: int, batch: int, steps: int, rng: np.random.Generator) -> list[list[int]]:
    """The images of every step. Each epoch is shuffled anew, and may end in a short batch."""
    starts = range(batch, images, batch)
    batches = (each.tolist() for _ in count() for each in np.split(rng.permutation(images), starts))
    return list(islice(batches, steps))


def micro_batches(batch: list[int], settings: LoopSettings, world: World) -> list[MicroBatch]:
    """This process's share. Left without one, it still has to join the others' backward pass."""
    size = settings.micro_batch
    pieces = [batch[start : start + size] for start in range(0, len(batch), size)]
    every = [MicroBatch(piece, n, len(piece) / len(batch)) for n, piece in enumerate(pieces)]
    return every[world.rank :: world.size] or [MicroBatch(batch[:1], world.rank, 0.0)]
