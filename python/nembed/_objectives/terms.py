"""Energies that carry their gradients through sums and products."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from nembed._backends.interface import Backend
from nembed._utils.types import Array

Combination: TypeAlias = tuple[tuple[float, Array], ...]


@dataclass(frozen=True)
class Term:
    """The arrays are added only at the end, in one pass over memory."""

    value: float
    gradient: Combination = ()
    stiffness: Combination = ()

    def __add__(self, other: "Term") -> "Term":
        return Term(
            self.value + other.value,
            self.gradient + other.gradient,
            self.stiffness + other.stiffness,
        )

    def __rmul__(self, factor: float) -> "Term":
        return Term(
            factor * self.value, _scaled(self.gradient, factor), _scaled(self.stiffness, factor)
        )

    def log(self, floor: float) -> "Term":
        """Constant below `floor`, where the value is mostly rounding."""
        if self.value <= floor:
            return Term(math.log(floor))
        return Term(math.log(self.value), _scaled(self.gradient, 1 / self.value))


def _scaled(combination: Combination, factor: float) -> Combination:
    return tuple((factor * coefficient, array) for coefficient, array in combination)


def added_up(backend: Backend, combination: Combination) -> Array:
    return backend.combine([pair[0] for pair in combination], [pair[1] for pair in combination])
