"""Ranger as the paper uses it: gradient centralisation, AdaBelief, RAdam and Lookahead."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

BETA1 = 0.95
LOOKAHEAD_STEPS, LOOKAHEAD_SHARE = 6, 0.5
RECTIFY_ABOVE = 5


class Ranger:
    """Takes the same steps as the ranger-adabelief package, for all tensors at once."""

    def __init__(self, parameters: Iterable[Tensor], eps: float, beta2: float = 0.999) -> None:
        self.parameters = [p for p in parameters if p.requires_grad]
        self.eps, self.beta2 = eps, beta2
        self.mean = [torch.zeros_like(p) for p in self.parameters]
        self.belief = [torch.zeros_like(p) for p in self.parameters]
        self.slow = [p.detach().clone() for p in self.parameters]
        self.state = [*self.mean, *self.belief, *self.slow]

    @torch.no_grad()
    def step(self, lr: float, number: int) -> None:
        """Apply the gradients, and clear them. Steps are numbered from 1."""
        gradients = [_centralised(p) for p in self.parameters]
        torch._foreach_lerp_(self.mean, gradients, 1 - BETA1)
        torch._foreach_sub_(gradients, self.mean)  # AdaBelief tracks the gradient's surprise
        torch._foreach_mul_(self.belief, self.beta2)
        torch._foreach_addcmul_(self.belief, gradients, gradients, 1 - self.beta2)

        lr /= 1 - BETA1**number
        if rectifier := self._rectifier(number):
            # eps piles up in the second moment, to eps / (1 - beta2). A large one therefore
            # shrinks every step: see docs/method.md.
            torch._foreach_add_(self.belief, self.eps)
            spread = torch._foreach_sqrt(self.belief)
            torch._foreach_add_(spread, self.eps)
            torch._foreach_addcdiv_(self.parameters, self.mean, spread, -lr * rectifier)
        else:
            torch._foreach_add_(self.parameters, self.mean, alpha=-lr)

        if number % LOOKAHEAD_STEPS == 0:
            torch._foreach_lerp_(self.slow, self.parameters, LOOKAHEAD_SHARE)
            torch._foreach_copy_(self.parameters, self.slow)
        for parameter in self.parameters:
            parameter.grad = None

    def _rectifier(self, number: int) -> float | None:
        """RAdam's factor, or None while the second moment rests on too few steps."""
        decayed = self.beta2**number
        limit = 2 / (1 - self.beta2) - 1
        length = limit - 2 * number * decayed / (1 - decayed)
        if length <= RECTIFY_ABOVE:
            return None
        ratio = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        return math.sqrt((1 - decayed) * ratio)


def _centralised(parameter: Tensor) -> Tensor:
    """The gradient, with a mean of zero for each output channel of a weight."""
    gradient = parameter.grad
    if gradient is None:
        return torch.zeros_like(parameter)
    if gradient.ndim > 1:
        gradient -= gradient.mean(dim=tuple(range(1, gradient.ndim)), keepdim=True)
    return gradient
