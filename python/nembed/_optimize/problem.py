"""What an optimiser sees of an objective."""

from typing import NamedTuple, Protocol

from nembed._backends.scalars import Scalar
from nembed._utils.types import Array


class Evaluation(NamedTuple):
    points: Array
    value: Scalar
    gradient: Array
    stiffness: Array  # each point's entry on the diagonal of the attraction's Hessian


class Function(Protocol):
    def __call__(self, points: Array) -> Evaluation: ...
