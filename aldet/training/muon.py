"""Muon (Jordan et al. 2024): momentum, with each matrix's step made orthogonal.

It needs far fewer steps than AdamW for a small network. torch's own version takes no
convolutions, and computes in bfloat16, which most CPUs only emulate.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 4


class Muon:
    def __init__(self, parameters: list[Tensor], weight_decay: float) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.state = [torch.zeros_like(p) for p in parameters]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Apply the gradients, and clear them."""
        for parameter, momentum in zip(self.parameters, self.state, strict=True):
            if parameter.grad is None:
                continue
            momentum.lerp_(parameter.grad, 1 - MOMENTUM)
            ahead = parameter.grad.lerp(momentum, MOMENTUM)  # Nesterov's
            parameter.mul_(1 - lr * self.weight_decay)
            parameter.sub_(orthogonalised(ahead.flatten(1)).view(parameter.shape), alpha=lr)
            parameter.grad = None


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and singular values near 1."""
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
