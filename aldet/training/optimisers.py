"""The optimisers and schedules, behind one `step` and one `state`."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from aldet.training.muon import Muon
from aldet.training.ranger import Ranger
from aldet.training.settings import LoopSettings

MOMENTUM, WEIGHT_DECAY = 0.9, 5e-4
ADAMW_DECAY = 0.05
MUON_RATE = 6.7  # times AdamW's: an orthogonal step has much smaller entries


class Sgd:
    """With the momentum and weight decay of Choi et al."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [p for p in parameters if p.requires_grad]
        self._sgd = torch.optim.SGD(self.parameters, momentum=MOMENTUM, weight_decay=WEIGHT_DECAY)
        self.state = [torch.zeros_like(p) for p in self.parameters]
        for parameter, momentum in zip(self.parameters, self.state, strict=True):
            self._sgd.state[parameter]["momentum_buffer"] = momentum

    def step(self, lr: float, _number: int) -> None:
        self._sgd.param_groups[0]["lr"] = lr
        self._sgd.step()
        self._sgd.zero_grad()


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], eps: float, beta2: float) -> None:
        self.parameters = [p for p in parameters if p.requires_grad]
        self._adamw = torch.optim.AdamW(
            self.parameters, betas=(MOMENTUM, beta2), eps=eps, weight_decay=ADAMW_DECAY, fused=True
        )
        self.state: list[Tensor] = []
        for p in self.parameters:  # made now, so that saved state has somewhere to go
            moments = {name: torch.zeros_like(p) for name in ("exp_avg", "exp_avg_sq")}
            self._adamw.state[p] = moments | {"step": p.new_zeros(())}
            self.state += self._adamw.state[p].values()

    def step(self, lr: float, _number: int) -> None:
        self._adamw.param_groups[0]["lr"] = lr
        self._adamw.step()
        self._adamw.zero_grad()


class MuonAndAdamW:
    """Muon for the hidden layers' weights, and AdamW for the rest."""

    def __init__(
        self, parameters: Iterable[Tensor], outputs: set[Tensor], settings: LoopSettings
    ) -> None:
        self.parameters = [p for p in parameters if p.requires_grad]
        hidden = [p for p in self.parameters if p.ndim > 1 and p not in outputs]
        rest = [p for p in self.parameters if p.ndim <= 1 or p in outputs]
        self._muon = Muon(hidden, ADAMW_DECAY)
        self._adamw = AdamW(rest, settings.eps, settings.beta2)
        self.state = [*self._muon.state, *self._adamw.state]

    def step(self, lr: float, number: int) -> None:
        self._muon.step(MUON_RATE * lr)
        self._adamw.step(lr, number)


def make_optimiser(
    parameters: Iterable[Tensor], settings: LoopSettings, outputs: Iterable[Tensor] = ()
) -> AdamW | MuonAndAdamW | Ranger | Sgd:
    """`outputs` are those of the parameters that belong to output layers."""
    if settings.optimiser == "muon":
        return MuonAndAdamW(parameters, set(outputs), settings)
    if settings.optimiser == "adamw":
        return AdamW(parameters, settings.eps, settings.beta2)
    if settings.optimiser == "sgd":
        return Sgd(parameters)
    return Ranger(parameters, settings.eps, settings.beta2)


def learning_rate(settings: LoopSettings, step: int, steps: int) -> float:
    rate = settings.lr
    if settings.schedule == "cosine":
        rate = rate * (1 + math.cos(math.pi * (step / steps))) / 2
    rate *= 0.1 ** sum(step >= round(share * steps) for share in settings.drops)
    return rate * ((step + 1) / settings.warmup) ** 4 if step < settings.warmup else rate
