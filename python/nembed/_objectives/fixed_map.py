"""The static fields of a finished map, in which new points settle."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nembed._backend import CPU, Backend, Field
from nembed._types import Doubles, on_host
from nembed.nbody._accuracy import method_at
from nembed.nbody._lattice import Lattice
from nembed.nbody._pairwise import Exact

# Small enough that the minima of the interpolated energy are those of the exact one.
_GAUSSIAN_ERROR = 1e-4
_CAUCHY_ERROR = 1e-3
# Up to here all pairs cost less than a grid.
_MOST_POINTS_FOR_EXACT = {1: 500, 2: 500, 3: 5000}
# New points may settle this far outside the map. A wider lattice is made coarser.
_LATTICE_MARGIN = 10
_MOST_NODES = 1 << 21


class Repeller(NamedTuple):
    """As in include/nembed/placement.hpp."""

    field: Field
    coefficient: float
    width: float
    floor: float
    origin: list[float]


@dataclass(frozen=True)
class FixedMap:
    backend: Backend
    points: Doubles
    total_weight: float

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @property
    def _is_small(self) -> bool:
        return len(self.points) <= _MOST_POINTS_FOR_EXACT.get(self.dimension, np.inf)

    def gaussian(
        self, coefficient: float, width: float = 1, weights: Doubles | None = None
    ) -> Repeller:
        method = method_at("exact" if self._is_small else "grid", _GAUSSIAN_ERROR, self.dimension)
        charges = None if weights is None else self.backend.to_device(weights)
        field = method.field(self.backend, self.backend.to_device(self.points / width), charges)
        return Repeller(field, coefficient, width, 0, [0] * self.dimension)

    def cauchy(self, coefficient: float) -> Repeller:
        points = self.backend.to_device(self.points)
        if self._is_small:
            exact = Exact("cauchy").field(self.backend, points)
            return Repeller(exact, coefficient, 1, 0, [0] * self.dimension)
        low, high = CPU.bounds(self.points)
        low, high = low - _LATTICE_MARGIN, high + _LATTICE_MARGIN
        lattice = Lattice.within(_CAUCHY_ERROR, self.dimension, Exact("cauchy"))
        lattice.spacing = max(
            lattice.spacing, float((high - low).prod() / _MOST_NODES) ** (1 / self.dimension)
        )
        field = lattice.covering(self.backend, points, None, low, high)
        return Repeller(field.inner, coefficient, 1, 0, field.origin.tolist())

    def at_points(self, repeller: Repeller) -> Doubles:
        """The repeller's S at the map's own points."""
        targets = self.backend.to_device((self.points - repeller.origin) / repeller.width)
        sums: Doubles = on_host(repeller.field.evaluate(targets)[0])
        return sums
