"""Picks the cheapest method for a given error, from a sample of the points.

Costs are nanoseconds on two AVX-512 cores; only their ratios matter. The transform by series is no
candidate for "auto": it at best ties with the grid.
"""

import math

import numpy as np

from nembed._utils.types import Array
from nembed.nbody._fgt import Fgt
from nembed.nbody._grid import Grid
from nembed.nbody._method import Method
from nembed.nbody._pairwise import BarnesHut, Exact
from nembed.nbody._splines import ORDERS

_SAMPLE_SIZE = 1024
_TILE_CELLS = {1: 256, 2: 32, 3: 16}  # as in src/cpu/fields/spline.hpp
# Finer grids are never the cheapest: a higher order reaches the same error with fewer nodes.
_LEAST_USEFUL_SPACING = 0.18
# Below this, rounding spoils the series and the grids, and only direct sums will do.
LEAST_ERROR = 1e-12


def cheapest(
    names: list[str], error: float, reach: float, sources: Array, targets: Array
) -> Method:
    """Among `names`, one that errs by at most `error` for each pair within `reach`."""
    dimension = sources.shape[1]
    if names == ["exact"]:
        return Exact()
    if error < LEAST_ERROR:
        return BarnesHut(0, reach)
    if names == ["fgt"]:
        return Fgt.within(error, reach, dimension)

    slowness = 1 if sources.dtype == np.float32 else 2
    points = (len(sources) + len(targets)) / 2
    sample = _sample(targets)
    costs: dict[Method, float] = {}
    for order in ORDERS:
        grid = Grid.within(error, reach, dimension, order)
        if grid.spacing < _LEAST_USEFUL_SPACING and order != ORDERS[-1]:
            continue
        cells = _TILE_CELLS[dimension]
        tiles = _occupied(sample, cells * grid.spacing, len(targets))
        taps = len(grid.taps)
        per_tile = 0.1 * slowness * (cells + order + taps) ** dimension * taps
        per_point = 9 + 0.25 * order**dimension * (3 if order > 8 else 1)
        costs[grid] = points * per_point + tiles * per_tile
    if "exact" in names:
        pairs = len(sources) * len(targets)
        near = _share_in_one_box(_sample(sources), sample, 1.7 * reach, sources is targets)
        costs[Exact()] = 0.25 * slowness**2 * pairs
        costs[BarnesHut(0, reach)] = (
            45 * dimension**1.5 * points + 0.4 * dimension * slowness * near * pairs
        )
    return min(costs, key=costs.__getitem__)


def _sample(points: Array) -> Array:
    return points[:: math.ceil(len(points) / _SAMPLE_SIZE)]


def _box_keys(points: Array, side: float) -> Array:
    keys: Array = (
        np.floor(points / side) @ np.array([1, math.pi * 1e3, math.e * 1e6])[: points.shape[1]]
    )
    return np.sort(keys)


def _occupied(sample: Array, side: float, size: int) -> float:
    """Boxes that hold any of `size` points, by Chao's estimate of the unseen ones."""
    counts = np.unique(_box_keys(sample, side), return_counts=True)[1]
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    return float(len(counts) + once * min(once / (2 * twice + 2), size / len(sample) - 1))


def _share_in_one_box(sources: Array, targets: Array, side: float, same: bool) -> float:
    keys, sought = _box_keys(sources, side), _box_keys(targets, side)
    pairs = np.sum(np.searchsorted(keys, sought, "right") - np.searchsorted(keys, sought, "left"))
    return float(pairs - same * len(keys)) / (len(keys) * len(sought))
