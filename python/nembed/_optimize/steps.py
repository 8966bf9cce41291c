"""How far to go along a direction."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from nembed._backends.interface import Backend, dot
from nembed._backends.scalars import Scalar
from nembed._optimize.problem import Evaluation, Function
from nembed._utils.types import Array

# The kernel's width is 1, so a longer move lands where the gradient said nothing about.
LONGEST_MOVE = 3.0

_SUFFICIENT_DECREASE = 1e-4
_MOST_TRIALS = 20
# After a failed trial a GPU makes two at once, at these shares of the next length. A third wait
# then takes three failures in a row, which is rare short of a minimum.
_RETRIES_PER_WAIT = (1, 0.25)


class Move(NamedTuple):
    """A step, with the numbers that the host needs of it."""

    end: Evaluation
    length: float
    first_value: float
    last_value: float
    gradient_norm: float
    slope: float  # at its start


def _moves(
    backend: Backend,
    function: Function,
    at: Evaluation,
    along: Array,
    slope: Scalar,
    lengths: Sequence[float],
) -> list[Move]:
    """One of each length, with a single wait for the device."""
    ends, sums = [], [slope, at.value]
    for length in lengths:
        ends.append(end := function(backend.combine([1, length], [at.points, along])))
        sums += [end.value, *backend.dots([end.gradient], end.gradient)]
    slope, first, *known = backend.read(sums)
    return [
        Move(end, lengths[i], first, known[2 * i], math.sqrt(known[2 * i + 1]), slope)
        for i, end in enumerate(ends)
    ]


class StepRule(Protocol):
    remembered: tuple[str, ...]

    def take(
        self, function: Function, at: Evaluation, direction: Array, is_scaled: bool
    ) -> Move | None:
        """None if no step lowers the function."""

    def forget(self) -> None:
        """Drops what it has learnt about the function."""


class FixedStep:
    """X + η₀ P, whatever the function does there."""

    remembered: tuple[str, ...] = ()

    def __init__(self, backend: Backend, length: float) -> None:
        self._backend = backend
        self._length = length

    def take(self, function: Function, at: Evaluation, direction: Array, is_scaled: bool) -> Move:
        backend, length = self._backend, self._length
        capped = backend.cap_rows(direction, LONGEST_MOVE / length)
        return _moves(backend, function, at, capped, 0.0, [length])[0]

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
    ) -> Move | None:
        backend = self._backend
        length = 1.0 if is_scaled else self._first_try
        # Shortening some points' moves and not others' can turn a direction uphill.
        for along in (backend.cap_rows(direction, LONGEST_MOVE / length), direction):
            slope = dot(backend, along, at.gradient)
            # A GPU's slope comes back with the first trial, which spares a wait.
            is_known = isinstance(slope, float)
            if is_known and not slope < 0:
                continue
            trials = partial(_moves, backend, function, at, along, slope)
            if (first := trials([length])[0]).slope < 0:
                return self._backtracked(first, trials, (1,) if is_known else _RETRIES_PER_WAIT)
        return None

    def _backtracked(
        self, move: Move, trials: Callable[[list[float]], list[Move]], shares: Sequence[float]
    ) -> Move | None:
        ready: list[Move] = []
        for left in reversed(range(_MOST_TRIALS)):
            promised = move.length * move.slope
            gain = (move.last_value - move.first_value) / promised
            best = 0.5 / (1 - gain) if gain < 1 else math.inf
            if gain >= _SUFFICIENT_DECREASE:
                self._first_try = move.length * min(max(best, 0.5), 2)
                return move
            if left == 0 or -promised < 1e-8 * abs(move.first_value):
                break
            shorter = move.length * min(max(best, 0.1), 0.5)
            move, *ready = ready or trials([share * shorter for share in shares])
        return None

    def forget(self) -> None:
        self._first_try = 1.0
