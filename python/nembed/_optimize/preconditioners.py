"""Cheap stand-ins B for the Hessian that need no graph."""

from typing import Protocol

from nembed._backends.interface import Backend
from nembed._optimize.problem import Evaluation
from nembed._utils.types import Array


class Preconditioner(Protocol):
    def solve(self, vector: Array, at: Evaluation) -> Array:
        """B⁻¹ vector."""


class Identity:
    def solve(self, vector: Array, at: Evaluation) -> Array:
        return vector


class Diagonal:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def solve(self, vector: Array, at: Evaluation) -> Array:
        return self._backend.divide_rows(vector, at.stiffness)
