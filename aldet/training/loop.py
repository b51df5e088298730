"""Training any torch network: resumable, and on several processes if asked."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from aldet.records.errors import AldetError
from aldet.runtime.device import arithmetic, best_device, on_best_device, out_of_memory
from aldet.runtime.processes import World, run_together
from aldet.runtime.progress import track
from aldet.training.batches import micro_batches, plan
from aldet.training.job import History, TrainingJob
from aldet.training.optimisers import learning_rate, make_optimiser
from aldet.training.settings import LoopSettings
from aldet.training.state import State

READ_LOSSES_EVERY = 20  # steps: reading one makes a GPU wait


class Objective(nn.Module):
    """A network with its data and its loss. Frozen parameters have `requires_grad` off."""

    def inputs(self, batches: list[list[int]]) -> Iterator[Any]:
        """What `forward` takes, for each list of the job's images in turn."""
        raise NotImplementedError

    def output_layers(self) -> list[nn.Module]:
        """Muon leaves these to AdamW."""
        return []

    def forward(self, inputs: Any, rng: np.random.Generator, progress: float) -> Tensor:
        """The mean loss. `progress` is the share of the steps that are done."""
        raise NotImplementedError


def train(objective: Objective, job: TrainingJob, identity: str) -> None:
    """Train in place, going on from where an attempt with the same job and `identity` stopped.

    `identity` stands for the network's settings and starting weights.
    """
    if not len(job.images) or not job.settings.steps(len(job.images)):
        return
    with job.scratch.place(identity, job.identity, arithmetic()) as place:
        work = partial(_train_within_memory, objective, job, place / "state.safetensors")
        weights, history = run_together(work, job.settings.processes)
    objective.load_state_dict(weights)
    job.history.losses = job.history.losses or history.losses  # an ensemble's first member's
    job.history.seconds += history.seconds


def _train_within_memory(
    objective: Objective, job: TrainingJob, path: Path, world: World
) -> tuple[dict[str, Tensor], History]:
    """The micro-batch is not lowered unasked, since that changes the model that is trained."""
    half = job.settings.micro_batch // 2
    with out_of_memory(f"Set train.at_once to {half}." if half else "Lower model.image_size."):
        return _train(objective, job, path, world)


def _train(
    objective: Objective, job: TrainingJob, path: Path, world: World
) -> tuple[dict[str, Tensor], History]:
    settings: LoopSettings = job.settings
    on_best_device(objective).train()
    outputs = [each for layer in objective.output_layers() for each in layer.parameters()]
    optimiser = make_optimiser(objective.parameters(), settings, outputs)
    state = State.resume(path, [*optimiser.parameters, *optimiser.state, *objective.buffers()])
    if (done := len(state.losses)) and world.rank == 0:
        print(f"Resuming after step {done:,}", flush=True)
    shared = DistributedDataParallel(objective) if world.size > 1 else None
    norms = [each for each in objective.modules() if isinstance(each, nn.BatchNorm2d)]

    steps = settings.steps(job.epoch_size or len(job.images))
    per_epoch = math.ceil(len(job.images) / settings.batch)
    batches = plan(len(job.images), settings.batch, steps, np.random.default_rng(job.seed))
    waiting = [micro_batches(batch, settings, world) for batch in batches[done:]]
    feed = objective.inputs([micro.images for micros in waiting for micro in micros])
    unread: list[Tensor] = []
    shown = waiting if world.rank else track(waiting, "training", len(waiting), "step")
    for step, micros in enumerate(shown, done):
        total = torch.zeros((), device=best_device())
        for micro in micros:
            inputs, rng = next(feed), _seeded(job.seed, step, micro.number)
            for norm in norms:  # the first process's statistics are the ones that are kept
                norm.track_running_stats = micro.number == 0
            with shared.no_sync() if shared and micro is not micros[-1] else nullcontext():
                loss = micro.share * (shared or objective)(inputs, rng, step / steps)
                (loss * world.size).backward()  # the processes' gradients get averaged
            total += loss.detach()
        if settings.max_norm:
            torch.nn.utils.clip_grad_norm_(optimiser.parameters, settings.max_norm)
        optimiser.step(learning_rate(settings, step, steps), step + 1)
        unread.append(total)
        epoch_ended = (step + 1) % per_epoch == 0 or step + 1 == steps
        if epoch_ended or len(unread) == READ_LOSSES_EVERY:
            _read(unread, state.losses, world)
            if world.rank == 0 and state.is_due(epoch_ended):
                state.save()
    for norm in norms:
        norm.track_running_stats = True
    if not all(parameter.isfinite().all() for parameter in optimiser.parameters):
        raise _diverged("The weights stopped being finite in the last step")
    return objective.state_dict(), History(state.losses, state.seconds + state.unsaved_seconds)


def _seeded(seed: int, step: int, micro_batch: int) -> np.random.Generator:
    """Each pass has its own draws, so that they are the same in any process or attempt."""
    rng = np.random.default_rng([seed, step, micro_batch])
    torch.default_generator.manual_seed(drawn := int(rng.integers(2**32)))
    if best_device().type == "cuda":
        torch.cuda.manual_seed(drawn)
    return rng


def _read(unread: list[Tensor], history: list[float], world: World) -> None:
    losses = torch.stack(unread)
    unread.clear()
    if world.size > 1:
        distributed.all_reduce(losses)
    for loss in losses.tolist():
        history.append(loss)
        if not math.isfinite(loss):
            raise _diverged(f"The loss became {loss} at step {len(history)}")


def _diverged(what: str) -> AldetError:
    return AldetError(f"{what}, so no model was saved. Lower train.lr and run again.")
