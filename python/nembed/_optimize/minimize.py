"""The loop that every optimiser runs in."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from nembed._backend import reusing_memory
from nembed._optimize.directions import Direction
from nembed._optimize.problem import Evaluation, Function
from nembed._optimize.schedule import Accuracy
from nembed._optimize.steps import StepRule
from nembed._types import Array

# One short step says little, so convergence is judged on the mean change over this many.
_WINDOW = 5


@dataclass(frozen=True)
class Result:
    points: Array
    iterations: int
    reason: str  # "converged", "max_iter", "no_descent" or "callback"


@reusing_memory()
def minimize(
    function_at: Callable[[float], Function],
    points: Array,
    direction: Direction,
    step_rule: StepRule,
    accuracy: Accuracy,
    max_iter: int,
    tol: float,
    observe: Callable[[Evaluation, float, float], str | None],
) -> Result:
    """`observe` gets each iteration's end, accuracy and step, and may return a reason to stop."""
    function = function_at(accuracy.value)
    at = function(points)
    changes: deque[float] = deque(maxlen=_WINDOW)
    iterations = 0
    while iterations < max_iter:
        taken = step_rule.take(function, at, direction.propose(at), direction.is_scaled)
        if taken is None:
            # A rough gradient is the likelier fault; a stale memory is the next.
            changed = accuracy.tighten()
            if not changed and not direction.forget():
                return Result(at.points, iterations, "no_descent")
        else:
            before, (at, length) = at, taken
            if not math.isfinite(at.value):
                raise FloatingPointError("The objective overflowed. Lower step or repulsion.")
            direction.learn(before, at)
            iterations += 1
            if reason := observe(at, accuracy.value, length):
                return Result(at.points, iterations, reason)
            changes.append(abs(before.value - at.value))
            settled = len(changes) == _WINDOW and sum(changes) < _WINDOW * tol * abs(at.value)
            if settled and accuracy.value == accuracy.final:
                return Result(at.points, iterations, "converged")
            changed = accuracy.advance()
        if changed:
            # Another accuracy is another function: values must not be compared across the two.
            function = function_at(accuracy.value)
            at = function(at.points)
            changes.clear()
    return Result(at.points, iterations, "max_iter")
