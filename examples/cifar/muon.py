"""Muon (Jordan et al., 2024), for weights that a batch normalisation follows."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .network import has_bfloat16

_MOMENTUM = 0.85
# Each round of this odd polynomial moves a matrix's singular values towards 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 3


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each layer's step made nearly orthogonal.

    The step does not depend on the loss's scale. The weights are held at a fixed norm, which takes
    the place of weight decay. PyTorch's own Muon takes no convolutions.
    """

    def __init__(self, weights: Iterable[Tensor], rate: float) -> None:
        super().__init__(weights, {"lr": rate})
        for weight in self.param_groups[0]["params"]:
            _normalise(weight.data)

    def step(self, closure: Any = None) -> Any:
        for weight in self.param_groups[0]["params"]:
            mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
            mean.lerp_(weight.grad, 1 - _MOMENTUM)
            # With the channels last, flattening copies nothing.
            ahead = weight.grad.lerp(mean, _MOMENTUM).movedim(1, -1)
            step = _orthogonal(ahead.flatten(1)).view(ahead.shape).movedim(-1, 1)
            _normalise(weight.data.sub_(step, alpha=self.param_groups[0]["lr"]))


def _orthogonal(matrix: Tensor) -> Tensor:
    matrix = matrix / matrix.norm().clamp(min=1e-20)
    matrix = matrix.bfloat16() if has_bfloat16(matrix.device) else matrix
    first, third, fifth = _POLYNOMIAL
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix


def _normalise(weight: Tensor) -> None:
    weight *= len(weight) ** 0.5 / weight.norm()
