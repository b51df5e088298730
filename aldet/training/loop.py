"""Training one model."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from aldet.detectors.backbones import freeze
from aldet.detectors.base import Detector, identity_of, on_best_device
from aldet.detectors.pretrained import Weights, start
from aldet.detectors.processes import Team, run_together
from aldet.records.errors import AldetError
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.records.progress import track
from aldet.records.sections import ModelSettings, TrainSettings
from aldet.records.workspace import Workspace
from aldet.training.batches import inputs, parts_of, plan, target_of
from aldet.training.optimisers import learning_rate, make_optimiser
from aldet.training.state import State
from aldet.training.step import PartLoss

READ_LOSSES_EVERY = 20  # steps: reading one makes a GPU wait


@dataclass(frozen=True)
class Lesson:
    """What a model is trained on, and how."""

    images: ImageSet
    labels: Labels
    settings: TrainSettings
    effort: int | None = None  # train for as long as on this many images
    work: Workspace = field(default_factory=Workspace)


@dataclass(frozen=True)
class History:
    losses: list[float]  # of each step
    seconds: float  # of all attempts


def train_model(
    model: ModelSettings, weights: Weights, lesson: Lesson, seeds: tuple[int, int]
) -> tuple[Detector, History]:
    """A model from the starting weights. `seeds` start it and train it.

    An ensemble's first member is the very model that the same seeds give without one.
    """
    members, histories = [], []
    for n in range(model.members):
        members.append(
            on_best_device(start(model, lesson.labels.class_names, weights, seeds[0] + n))
        )
        histories.append(fit(members[-1], lesson, seeds[1] + n))
    members[0].peers.extend(members[1:])
    return members[0], History(histories[0].losses, sum(each.seconds for each in histories))


def fit(detector: Detector, lesson: Lesson, seed: int) -> History:
    """Train in place, going on from where an attempt with the same inputs stopped."""
    labels, work = lesson.labels, lesson.work
    truth = [
        each.tobytes() for each in (labels.image, labels.boxes, labels.classes, labels.counted)
    ]
    recipe = repr([detector.settings, lesson.settings, lesson.effort, seed])
    with work.place(
        identity_of(detector, detector), lesson.images.identity, recipe, *truth
    ) as place:
        job = partial(_fit, detector, lesson, seed, place / "state.safetensors")
        weights, history = run_together(job, lesson.settings.processes)
    detector.load_state_dict(weights)
    return history


def _fit(
    detector: Detector, lesson: Lesson, seed: int, path: Path, team: Team
) -> tuple[Weights, History]:
    images, settings = lesson.images, lesson.settings
    freeze(on_best_device(detector).train().body, settings.frozen)
    optimiser = make_optimiser(detector.parameters(), settings)
    state = State.resume(path, [*optimiser.parameters, *optimiser.state, *detector.buffers()])
    if (done := len(state.losses)) and team.rank == 0:
        print(f"Resuming after step {done:,}", flush=True)
    loss_of = PartLoss(detector, settings)
    shared = DistributedDataParallel(loss_of, broadcast_buffers=False) if team.size > 1 else None

    batches = plan(len(images), settings, np.random.default_rng(seed), lesson.effort)
    steps, per_epoch = len(batches), math.ceil(len(images) / settings.batch)
    waiting = [parts_of(batch, settings, team) for batch in batches[done:]]
    order = [part.images for parts in waiting for part in parts]
    feed = inputs(detector, images, order, settings, lesson.work.features)
    known = [target_of(detector, images, lesson.labels, index) for index in range(len(images))]
    unread: list[Tensor] = []
    shown = waiting if team.rank else track(waiting, "training", len(waiting), "step")
    for step, parts in enumerate(shown, done):
        total = torch.zeros((), device=detector.device)
        for part in parts:
            sizes, targets = map(list, zip(*(known[i] for i in part.images), strict=True))
            given = next(feed)
            loss_of.begin(seed, step, part.number)
            with shared.no_sync() if shared and part is not parts[-1] else nullcontext():
                loss = part.share * (shared or loss_of)(given, sizes, targets, step / steps)
                (loss * team.size).backward()  # the processes' gradients get averaged
            total += loss.detach()
        if settings.max_norm:
            torch.nn.utils.clip_grad_norm_(optimiser.parameters, settings.max_norm)
        optimiser.step(learning_rate(settings, step, steps), step + 1)
        unread.append(total)
        epoch_ended = (step + 1) % per_epoch == 0 or step + 1 == steps
        if epoch_ended or len(unread) == READ_LOSSES_EVERY:
            _read(unread, state.losses, team)
            if team.rank == 0 and state.is_due(epoch_ended):
                state.save()
    loss_of.end()
    if not all(parameter.isfinite().all() for parameter in optimiser.parameters):
        raise _diverged("The weights stopped being finite in the last step")
    return detector.state_dict(), History(state.losses, state.seconds + state.unsaved_seconds)


def _read(unread: list[Tensor], history: list[float], team: Team) -> None:
    losses = torch.stack(unread)
    unread.clear()
    if team.size > 1:
        distributed.all_reduce(losses)
    for loss in losses.tolist():
        history.append(loss)
        if not math.isfinite(loss):
            raise _diverged(f"The loss became {loss} at step {len(history)}")


def _diverged(what: str) -> AldetError:
    return AldetError(f"{what}, so no model was saved. Lower train.lr and run again.")
