"""Reads the keywords that the estimators share."""

import warnings
from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from nembed._optimize.schedule import Accuracy, Schedule
from nembed._utils.types import Array
from nembed._utils.validation import as_matrix, one_of, real_number, require_finite
from nembed.nbody._accuracy import accuracy_for, checked_accuracy

# Coordinates that two cores compare in a second, and the time that deserves a warning.
_EXACT_RATE = 4e9
_LONG_SECONDS = 60
# Beyond this, float32 cannot tell points a kernel's width apart.
_FARTHEST_START = 1e7
_GREATEST_REPULSION = 1e12


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def is_tolerance(accuracy: Any) -> bool:
    """Too small to be a number of partners."""
    least = min(accuracy.start, accuracy.stop) if isinstance(accuracy, Schedule) else accuracy
    return isinstance(least, Real) and 0 <= float(least) < 2


def warn_of_cost(size: int, dimension: int, iterations: int) -> None:
    seconds = size**2 * max(dimension, 2) * iterations / _EXACT_RATE
    if seconds > _LONG_SECONDS:
        warnings.warn(
            f"The exact method compares all {size:,}² pairs in each of up to {iterations} "
            f"iterations: about {seconds / 60:,.0f} minutes on two cores. Above 3 components, only "
            "UMAP, TSNE and the default embedding have a faster method, with their own optimizer.",
            stacklevel=4,
        )


def accuracy_of(accuracy: Any, method: str, usual_error: float) -> Accuracy:
    if is_auto(accuracy):
        accuracy = accuracy_for(method, usual_error)
    elif not isinstance(accuracy, Schedule):
        accuracy = real_number(accuracy, "accuracy, unless 'auto' or a Schedule,")
    return Accuracy(accuracy, partial(checked_accuracy, method))


def fixed_step(step: Any) -> float | None:
    if isinstance(step, str) and step == "line_search":
        return None
    return real_number(step, "step, unless 'line_search',", 1e-30, most=1e30)


def in_turn(repulsion: Any, auto: float) -> list[float]:
    """Each λ that `repulsion` names."""
    if is_auto(repulsion):
        return [auto]
    check = partial(
        real_number, name="repulsion, unless 'auto' or a sequence,", most=_GREATEST_REPULSION
    )
    if not _is_sequence(repulsion):
        return [check(repulsion)]
    if len(repulsion) == 0:
        raise ValueError("repulsion is an empty sequence.")
    return [check(value, name=f"repulsion[{i}]") for i, value in enumerate(repulsion)]


def end_of_ramp(repulsion: Any, auto: float, has_start: bool) -> float | None:
    """The λ that a recipe should lead to; None if the user has planned the fit."""
    final = in_turn(repulsion, auto)[-1]
    planned = _is_sequence(repulsion) or final == 0 or (has_start and not is_auto(repulsion))
    return None if planned else final


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)


def start_of(init: Any, size: int, dimension: int) -> str | Array:
    if isinstance(init, str):
        return one_of(init, "init", ("pca", "spectral", "random"))
    start = as_matrix(init, "init")
    if start.shape != (size, dimension):
        raise ValueError(f"init must have the shape {(size, dimension)}, not {start.shape}.")
    require_finite(start, "init")
    return start


def as_given(start: Array) -> Array:
    farthest = float(np.abs(start).max())
    if farthest > _FARTHEST_START:
        raise ValueError(
            f"init reaches {farthest:g}, beyond the limit of {_FARTHEST_START:g}. Rescale it."
        )
    return np.array(start, np.float32, order="C")
