"""Reads the keywords of umap-learn."""

from functools import lru_cache
from typing import Any

import numpy as np

from nembed._utils.validation import real_number, whole_number

# Under these metrics, rows at this distance have nothing in common.
_GREATEST_DISTANCES = {
    "correlation": 2,
    "cosine": 2,
    "dice": 1,
    "hellinger": 1,
    "jaccard": 1,
    "tanimoto": 1,
}


def curve_of(min_dist: Any, spread: Any, a: Any, b: Any) -> tuple[float, float]:
    """The a and b of q = 1 / (1 + a d²ᵇ). As in umap-learn, only both together are taken."""
    spread = real_number(spread, "spread", 1e-4, most=1e4)
    min_dist = real_number(min_dist, "min_dist, which cannot exceed spread,", most=spread)
    if a is not None and b is not None:
        a, b = real_number(a, "a", above=True), real_number(b, "b", 0.1, most=10)
        real_number(
            np.log10(a) / (-2 * b), "With these a and b, log₁₀ of the map's scale", -4, most=4
        )
        return a, b
    unit_a, power = _fitted_curve(min_dist / spread)
    return unit_a * spread ** (-2 * power), power


@lru_cache
def _fitted_curve(min_dist: float) -> tuple[float, float]:
    """The q nearest to 1 up to `min_dist` and exp(min_dist − d) beyond, at a spread of 1."""
    from scipy.optimize import least_squares

    distances = np.linspace(0, 3, 300)[1:]
    wanted = np.exp(np.minimum(min_dist - distances, 0))
    fit = least_squares(
        lambda ab: 1 / (1 + ab[0] * distances ** (2 * ab[1])) - wanted, [1, 1], bounds=(0, 10)
    )
    return float(fit.x[0]), float(fit.x[1])


def disconnection_of(distance: Any, metric: Any) -> float | None:
    if distance is None:
        return _GREATEST_DISTANCES.get(metric) if isinstance(metric, str) else None
    return None if distance == np.inf else real_number(distance, "disconnection_distance")


def epochs_of(n_epochs: Any) -> list[int]:
    """Rising; the fit ends at the last. Empty for the default."""
    if n_epochs is None:
        return []
    epochs = list(n_epochs) if isinstance(n_epochs, list | tuple | np.ndarray) else [n_epochs]
    if not epochs:
        raise ValueError("n_epochs is an empty list.")
    return sorted(whole_number(each, "n_epochs") for each in epochs)


def refuse_what_we_lack(output_metric: Any, umato: Any) -> None:
    if output_metric not in ("euclidean", "l2"):
        raise ValueError(
            f"output_metric={output_metric!r} is not supported: every map is Euclidean."
        )
    if umato:
        raise ValueError("umato=True is not supported.")
