"""The loop that every optimiser runs in."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nembed._backends.interface import Backend
from nembed._optimize.directions import Direction
from nembed._optimize.problem import Function
from nembed._optimize.schedule import Accuracy
from nembed._optimize.steps import Move, StepRule
from nembed._utils.types import Array

# One short step says little, so convergence is judged on the mean change over this many.
_WINDOW = 5


class Step(NamedTuple):
    value: float
    accuracy: float
    length: float
    gradient_norm: float


class Descent:
    """A minimisation that can be paused after any step, and resumed to the same bits."""

    remembered = ("points", "iterations", "reason", "_changes")

    def __init__(
        self,
        backend: Backend,
        function_at: Callable[[float], Function],
        points: Array,
        direction: Direction,
        step_rule: StepRule,
        accuracy: Accuracy,
        tol: float,
        least_gradient: float = 0,
    ) -> None:
        self.points = points
        self.iterations = 0
        self.reason: str | None = None  # "converged" or "no_descent", once it can go no further
        self._changes: list[float] = []
        self._function_at = function_at
        self._direction = direction
        self._step_rule = step_rule
        self._accuracy = accuracy
        self._tol = tol
        self._least_gradient = least_gradient
        self._backend = backend

    def steps(self, max_iter: int) -> Iterator[Step]:
        direction, accuracy = self._direction, self._accuracy
        level = None
        while self.reason is None and self.iterations < max_iter:
            if level != accuracy.value:
                # Another accuracy is another function: values must not be compared across the two.
                function = self._function_at(level := accuracy.value)
                at = function(self.points)
            move = self._step_rule.take(function, at, direction.propose(at), direction.is_scaled)
            if move is None:
                # A rough gradient is the likelier fault; a stale memory is the next.
                if accuracy.tighten():
                    self._start_afresh()
                elif not direction.forget():
                    self.reason = "no_descent"
                continue
            if not math.isfinite(move.last_value):
                raise FloatingPointError("The objective overflowed. Lower step or repulsion.")
            direction.learn(at, move.end)
            at = move.end
            self._note(move)
            yield Step(move.last_value, level, move.length, move.gradient_norm)

    def state(self) -> list[dict[str, Any]]:
        return state_of(self._parts())

    def restore(self, state: list[dict[str, Any]]) -> None:
        restore(self._backend, self._parts(), state)

    def _parts(self) -> list[Any]:
        return [self, self._direction, self._step_rule, self._accuracy]

    def _note(self, move: Move) -> None:
        self.points = move.end.points
        self.iterations += 1
        self._changes = [*self._changes, abs(move.first_value - move.last_value)][-_WINDOW:]
        has_stalled = (
            sum(self._changes) < _WINDOW * self._tol * abs(move.last_value)
            and len(self._changes) == _WINDOW
            and self._accuracy.value == self._accuracy.final
        )
        if has_stalled or move.gradient_norm < self._least_gradient:
            self.reason = "converged"
        elif self._accuracy.advance():
            self._start_afresh()

    def _start_afresh(self) -> None:
        """At a new accuracy. The short steps of a rough gradient would pass for convergence."""
        self._changes = []
        self._step_rule.forget()


def state_of(parts: list[Any]) -> list[dict[str, Any]]:
    """The attributes that each part lists as `remembered`."""
    return [{name: getattr(part, name) for name in part.remembered} for part in parts]


def restore(backend: Backend, parts: list[Any], state: list[dict[str, Any]]) -> None:
    for part, values in zip(parts, state, strict=True):
        vars(part).update({name: _placed(backend, values[name]) for name in part.remembered})


def _placed(backend: Backend, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_placed(backend, part) for part in value]
    if isinstance(value, np.ndarray):
        return backend.to_device(value.copy()) if value.ndim else float(value)
    return value
