"""What fields, objectives and optimisers need from a device. The C++ kernels are the CPU's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from nembed._native import kernels
from nembed._types import Array, Doubles, Ids


class Field(Protocol):
    def evaluate(self, targets: Array | None = None) -> tuple[Array, Array]:
        """S = Σ q K and the force −∇S / 2 at the targets, or else at the sources."""


class Attraction(Protocol):
    def evaluate(self, points: Array, logarithmic: bool) -> tuple[float, Array, Array]:
        """Σ w f(d²), its gradient, and each point's stiffness 4 Σ w f′(d²)."""


class Backend(Protocol):
    """The headers in include/nembed describe each kernel."""

    def exact_field(self, points: Array, weights: Array | None, kernel: str) -> Field: ...
    def barnes_hut_field(
        self, points: Array, weights: Array | None, theta: float, reach: float, kernel: str
    ) -> Field: ...
    def fgt_field(
        self,
        points: Array,
        weights: Array | None,
        terms: int,
        box_ratio: float,
        min_points: int,
        reach: int,
    ) -> Field: ...
    def grid_field(
        self, points: Array, weights: Array | None, order: int, spacing: float, taps: Doubles
    ) -> Field: ...
    def spread(
        self, points: Array, weights: Array | None, order: int, spacing: float, shape: Sequence[int]
    ) -> Array: ...
    def lattice_field(self, nodes: Array, order: int, spacing: float) -> Field: ...
    def pair_weighted_sums(self, points: Array, weights: Array) -> tuple[Array, Array]: ...
    def spatial_order(self, points: Array) -> Ids: ...

    def Attraction(
        self, starts: Array, columns: Array, values: Array, order: Array
    ) -> Attraction: ...

    def dot_products(self, left: Sequence[Array], right: Sequence[Array]) -> Doubles: ...
    def combine(self, coefficients: Sequence[float], vectors: Sequence[Array]) -> Array: ...
    def sum(self, vector: Array) -> float: ...
    def divide_rows(self, rows: Array, divisors: Array) -> Array: ...
    def cap_rows(self, rows: Array, limit: float) -> Array: ...


CPU: Backend = kernels
BACKENDS = {"cpu": CPU}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Around a loop whose steps all need the same arrays."""
    kernels.keep_spare_blocks(True)
    try:
        yield
    finally:
        kernels.keep_spare_blocks(False)


def dot(backend: Backend, left: Array, right: Array) -> float:
    return float(backend.dot_products([left], [right])[0, 0])
