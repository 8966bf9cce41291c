"""Gradient descent with momentum, for a function that is sampled anew at every step."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nembed._backends.interface import Backend, dot
from nembed._optimize.minimize import Step, restore, state_of
from nembed._optimize.problem import Function
from nembed._optimize.schedule import Accuracy
from nembed._utils.types import Array

# The rate falls as this power of the steps that are left. The last, small steps average the noise.
_DECAY = 1.5


class Pace(NamedTuple):
    first_rate: float = 1.0
    last_rate: float = 0.0
    # More momentum carries clusters further, and shakes neighbours apart.
    momentum: float = 0.6

    def scaled(self, factor: float) -> "Pace":
        return Pace(factor * self.first_rate, factor * self.last_rate, self.momentum)


# For a stage that another follows: it need not come to rest, since the next shakes the map anyway.
BRISK = Pace(1.0, 0.4)
SETTLING = Pace(1.3, 0.0, 0.5)


class MomentumDescent:
    """Steps are scaled by each point's stiffness, so that a rate of 1 is about the longest stable.

    There is no line search and no test of convergence: values from two samples cannot be compared.
    """

    remembered = ("points", "iterations", "_velocity")
    reason = None

    def __init__(
        self,
        backend: Backend,
        function_at: Callable[[float, int], Function],
        points: Array,
        pace: Pace,
        longest_move: float,
        accuracy: Accuracy,
    ) -> None:
        """`function_at` takes an accuracy and a draw's number."""
        self.points = points
        self.iterations = 0
        self._velocity = backend.combine([0], [points])
        self._backend = backend
        self._function_at = function_at
        self._pace = pace
        self._longest_move = longest_move
        self._accuracy = accuracy

    def steps(self, max_iter: int) -> Iterator[Step]:
        """Each step reports the value at its start."""
        backend, (first, last, momentum) = self._backend, self._pace
        while self.iterations < max_iter:
            accuracy = self._accuracy.value
            at = self._function_at(accuracy, self.iterations)(self.points)
            value, squared = backend.read([at.value, dot(backend, at.gradient, at.gradient)])
            if not math.isfinite(value):
                raise FloatingPointError("The objective overflowed. Lower step or repulsion.")
            rate = last + (first - last) * (1 - self.iterations / max_iter) ** _DECAY
            scaled = backend.divide_rows(at.gradient, at.stiffness)
            velocity = backend.combine([momentum, -rate], [self._velocity, scaled])
            self._velocity = backend.cap_rows(velocity, self._longest_move)
            self.points = backend.combine([1, 1], [self.points, self._velocity])
            self.iterations += 1
            self._accuracy.advance()
            yield Step(value, accuracy, rate, math.sqrt(squared))

    def state(self) -> list[dict[str, Any]]:
        return state_of([self, self._accuracy])

    def restore(self, state: list[dict[str, Any]]) -> None:
        restore(self._backend, [self, self._accuracy], state)
