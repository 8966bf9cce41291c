"""How far to go along a direction."""

from typing import Protocol

from nembed._backends.interface import Backend, dot
from nembed._optimize.problem import Evaluation, Function
from nembed._utils.types import Array

# The kernel's width is 1, so a longer move lands where the gradient said nothing about.
LONGEST_MOVE = 3.0

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIALS = 20


class StepRule(Protocol):
    remembered: tuple[str, ...]

    def take(
        self, function: Function, at: Evaluation, direction: Array, is_scaled: bool
    ) -> tuple[Evaluation, float] | None:
        """Where the step ends, and its length; None if no step lowers the function."""

    def forget(self) -> None:
        """Drops what it has learnt about the function."""


class FixedStep:
    """X + η₀ P, whatever the function does there."""

    remembered: tuple[str, ...] = ()

    def __init__(self, backend: Backend, length: float) -> None:
        self._backend = backend
        self._length = length

    def take(
        self, function: Function, at: Evaluation, direction: Array, is_scaled: bool
    ) -> tuple[Evaluation, float]:
        move = self._backend.cap_rows(direction, LONGEST_MOVE / self._length)
        return function(self._backend.combine([1, self._length], [at.points, move])), self._length

    def forget(self) -> None:
        pass


class LineSearch:
    """Backtracks to a sufficient decrease, by the minimum of a parabola."""

    remembered: tuple[str, ...] = ("_first_try",)

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._first_try = 1.0

    def take(
        self, function: Function, at: Evaluation, direction: Array, is_scaled: bool
    ) -> tuple[Evaluation, float] | None:
        backend = self._backend
        length = 1.0 if is_scaled else self._first_try
        move = backend.cap_rows(direction, LONGEST_MOVE / length)
        slope = dot(backend, move, at.gradient)
        if not slope < 0:
            # Shortening some points' moves and not others' has turned the direction uphill.
            move, slope = direction, dot(backend, direction, at.gradient)
        for _ in range(_MOST_TRIALS if slope < 0 else 0):
            after = function(backend.combine([1, length], [at.points, move]))
            gain = (after.value - at.value) / (length * slope)
            best = 0.5 / (1 - gain) if gain < 1 else float("inf")
            if gain >= _SUFFICIENT_DECREASE:
                self._first_try = length * min(max(best, 0.5), 2)
                return after, length
            if -length * slope < 1e-8 * abs(at.value):
                break
            length *= min(max(best, 0.1), 0.5)
        return None

    def forget(self) -> None:
        self._first_try = 1.0
