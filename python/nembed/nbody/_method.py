"""What every way of making the sums provides."""

import math
from typing import Protocol

from nembed._backends.interface import Backend, Field
from nembed._utils.types import Array

# Beyond this distance the Gaussian is below the least float64.
UNDERFLOW_REACH = 27.3


class Method(Protocol):
    def field(self, backend: Backend, points: Array, weights: Array | None = None) -> Field:
        """The sums over these sources, in their precision."""


def gaussian_reach(error: float) -> float:
    """The distance beyond which the Gaussian and its force stay below `error`."""
    if error <= 0:
        return UNDERFLOW_REACH
    exponent = max(-math.log(error), 1.0)
    return min(math.sqrt(exponent + math.log(2 * exponent) / 2), UNDERFLOW_REACH)
