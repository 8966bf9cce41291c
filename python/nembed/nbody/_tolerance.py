"""Turns a tolerance relative to ‖S‖ into methods, whose errors are relative to the weights."""

import math

import numpy as np

from nembed._backends.cpu import CPU
from nembed._utils.types import Array, Doubles
from nembed.nbody._choice import LEAST_ERROR, cheapest
from nembed.nbody._method import Method, gaussian_reach

# Single precision is faster, and serves while its rounding stays well below the tolerance.
_LEAST_SINGLE_TOLERANCE = 1e-4
_WIDEST_SINGLE_PER_TOLERANCE = 5e5
# Each try is this much more accurate than the last, so their difference measures the last's error.
REFINEMENT = 30


def evaluate(
    method: Method, sources: Array, targets: Array | None, weights: Array | None
) -> tuple[Array, Array]:
    return method.field(CPU, sources, weights).evaluate(targets)


def self_sums(names: list[str], tol: float, points: Doubles, extent: float) -> tuple[Array, Array]:
    """With unit weights at the sources themselves, S is never small beside its error."""
    single = tol >= _LEAST_SINGLE_TOLERANCE and extent <= _WIDEST_SINGLE_PER_TOLERANCE * tol
    at = points.astype(np.float32) if single else points
    reach = gaussian_reach(tol / 2 ** min(points.shape[1], 3))
    return evaluate(cheapest(names, 0.8 * tol, reach, at, at), at, None, None)


def checked_sums(
    names: list[str], tol: float, sources: Doubles, targets: Doubles | None, weights: Doubles | None
) -> tuple[Array, Array]:
    """Refines until S settles, since distant targets or weights that cancel can leave it tiny."""
    at = sources if targets is None else targets
    # The most that all sources could add to the norm if each were at the edge of reach.
    exposure = math.sqrt(len(at)) * (len(sources) if weights is None else np.abs(weights).sum())
    error, reach = 2 * tol, gaussian_reach(tol / 4)
    last = evaluate(cheapest(names, error, reach, sources, at), sources, targets, weights)
    shortfall = 1.0
    while True:
        error /= REFINEMENT * shortfall
        reach = gaussian_reach(tol * norm(last[0]) / 8 / exposure)
        # A grid cannot tell a far tail from its own rounding.
        direct = error < LEAST_ERROR or reach > gaussian_reach(LEAST_ERROR**1.5)
        method = cheapest(names, 0 if direct else error, reach, sources, at)
        sums = evaluate(method, sources, targets, weights)
        allowed = tol * norm(sums[0])
        change = 0 if direct else max(norm(sums[0] - last[0]), norm(sums[1] - last[1]))
        if change <= allowed and reach >= gaussian_reach(allowed / 2 / exposure):
            return sums
        shortfall = max(1, change / allowed / REFINEMENT) if allowed > 0 else math.inf
        last = sums


def norm(values: Array) -> float:
    largest = float(np.abs(values).max())
    return largest * math.sqrt(np.square(values / largest).sum()) if largest > 0 else 0.0
