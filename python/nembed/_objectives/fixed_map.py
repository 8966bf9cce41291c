"""The static fields of a finished map, in which new points settle."""

from dataclasses import dataclass
from typing import NamedTuple

from nembed._backends.cpu import CPU
from nembed._backends.interface import Backend, Field
from nembed._utils.types import Doubles, on_host
from nembed.nbody._accuracy import method_at
from nembed.nbody._lattice import Lattice
from nembed.nbody._methods import best_method

# Small enough that the minima of the interpolated energy are those of the exact one.
_ERRORS = {"gaussian": 1e-4, "cauchy": 1e-3}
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

    def repeller(
        self, kernel: str, coefficient: float, width: float = 1, weights: Doubles | None = None
    ) -> Repeller:
        """The term  coefficient Σ weights K(d² / width²)."""
        backend, scaled = self.backend, self.points / width
        name = best_method("new_points", kernel, self.dimension, len(scaled))
        method = method_at(name, _ERRORS[kernel], self.dimension, kernel)
        sources = backend.to_device(scaled)
        charges = None if weights is None else backend.to_device(weights)
        if not isinstance(method, Lattice):
            field = method.field(backend, sources, charges)
            return Repeller(field, coefficient, width, 0, [0] * self.dimension)
        # A lattice ends at its bounds, so it must also cover where new points may go.
        low, high = CPU.bounds(scaled)
        low, high = low - _LATTICE_MARGIN, high + _LATTICE_MARGIN
        method.spacing = max(
            method.spacing, float((high - low).prod() / _MOST_NODES) ** (1 / self.dimension)
        )
        shifted = method.covering(backend, sources, charges, low, high)
        return Repeller(shifted.inner, coefficient, width, 0, (width * shifted.origin).tolist())

    def at_points(self, repeller: Repeller) -> Doubles:
        """The repeller's S at the map's own points."""
        targets = self.backend.to_device((self.points - repeller.origin) / repeller.width)
        sums: Doubles = on_host(repeller.field.evaluate(targets)[0])
        return sums
