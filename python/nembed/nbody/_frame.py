"""Moves points near the origin, where the kernels are precise, without changing any sum."""

import numpy as np

from nembed._utils.types import Array, Doubles
from nembed.nbody._method import UNDERFLOW_REACH

# Rounding at this distance from the origin moves a point by 1e-11.
_WIDEST = 1e5
# Squared distances stay finite.
_WIDEST_WITH_GAPS = 1e150


def near_origin(points: Array) -> tuple[Doubles, float]:
    """The moved points and their largest coordinate.

    The Gaussian is exactly zero across a wide gap, so those are narrowed to its reach.
    """
    moved = np.empty(points.shape)
    largest = 0.0
    for axis in range(points.shape[1]):
        along = points[:, axis].astype(np.float64)
        low, high = float(along.min()), float(along.max())
        if high / 2 - low / 2 > _WIDEST:
            along = _without_gaps(along)
            low, high = 0.0, float(along.max())
        np.subtract(along, low / 2 + high / 2, out=moved[:, axis])
        largest = max(largest, high / 2 - low / 2)
    return moved, largest


def about_median(points: Array) -> tuple[Doubles, float]:
    """The same for a kernel that reaches across every gap."""
    moved = points - np.median(points[:: max(1, len(points) // 1024)].astype(np.float64), axis=0)
    largest = float(np.abs(moved).max())
    if largest > _WIDEST_WITH_GAPS:
        raise ValueError(f"The points span {largest:g}, beyond the limit of {_WIDEST_WITH_GAPS:g}.")
    return np.ascontiguousarray(moved, np.float64), largest


def _without_gaps(along: Doubles) -> Doubles:
    order = np.argsort(along)
    rising = along[order]
    starts_run = np.append(True, rising[1:] / 2 - rising[:-1] / 2 > UNDERFLOW_REACH / 2)
    run = np.cumsum(starts_run) - 1
    within = rising - rising[starts_run][run]
    lengths = np.ceil(within[np.append(starts_run[1:], True)] + UNDERFLOW_REACH)
    closed = np.empty_like(along)
    closed[order] = within + (np.cumsum(lengths) - lengths)[run]
    return closed
