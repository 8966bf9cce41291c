"""Where arrays live and kernels run. This backend is the CPU's; the others override it.

Points, gradients and all that an optimiser holds are the backend's arrays. Graphs, lists of
neighbours and small results are NumPy's and SciPy's. In a team, each member passes and gets its own
rows of both. The headers in include/nembed describe each kernel.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from scipy import fft, sparse

from nembed._native import kernels
from nembed._sparse import csr_arrays, csr_matrix
from nembed._team import Team
from nembed._types import Array, Doubles, Floats, Ids, on_host


class DeviceError(RuntimeError):
    """A device that was asked for cannot be used."""


class Field(Protocol):
    def evaluate(self, targets: Array | None = None) -> tuple[Array, Array]:
        """S = Σ q K and the force −∇S / 2 at the targets, or else at the sources."""


class Attraction(Protocol):
    def evaluate(self, points: Array, logarithmic: bool) -> tuple[float, Array, Array]:
        """Σ w f(d²), its gradient, and each point's stiffness 4 Σ w f′(d²)."""


class Rows(Protocol):
    """Feature vectors as a search reads them."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def take(self, chosen: Ids) -> Floats: ...


class ListIndex(Protocol):
    def search(self, queries: Rows, chosen: Ids, probes: Ids, k: int) -> tuple[Ids, Floats]: ...


class Backend:
    device = "cpu"
    name = "cpu"  # tells one GPU from another
    lists_hold_bytes = True
    team = Team()
    fft: ModuleType = fft

    @property
    def alone(self) -> "Backend":
        """The same device without the team."""
        return self

    def to_device(self, array: Array) -> Array:
        return array

    def free_bytes(self) -> int | None:
        """Of the device's own memory, if it has any."""
        return None

    # Neighbours

    def rows(
        self,
        array: Any,
        metric: str = "euclidean",
        factor: float = 1,
        origin: Doubles | None = None,
    ) -> Rows:
        if sparse.issparse(array):
            starts, columns, values = csr_arrays(array)
            values, pattern = np.ascontiguousarray(values), (starts, columns, array.shape[1])
        else:
            values, pattern = on_host(array), None
        rows: Rows = kernels.Rows(values, pattern, metric, factor, origin)
        return rows

    def largest_magnitude(self, values: Array) -> float:
        return float(kernels.largest_magnitude(np.ascontiguousarray(on_host(values))))

    def project(self, rows: Rows, centre: Floats, axes: Floats) -> tuple[Array, Array]:
        projected: tuple[Array, Array] = kernels.project(rows, centre, axes)
        return projected

    def list_index(self, points: Rows, lists: Ids, centres: Floats, as_bytes: bool) -> ListIndex:
        index: ListIndex = kernels.ListIndex(points, lists, centres, as_bytes)
        return index

    def rerank(
        self, queries: Rows, chosen: Ids, points: Rows, candidates: Ids, k: int
    ) -> tuple[Ids, Floats]:
        nearest: tuple[Ids, Floats] = kernels.rerank(queries, chosen, points, candidates, k)
        return nearest

    # Graphs

    def entropic_weights(self, distances: Doubles, perplexity: float) -> Floats:
        weights: Floats = kernels.entropic_weights(distances, perplexity)
        return weights

    def symmetrized(self, neighbors: Ids, weights: Floats) -> sparse.csr_array:
        """(P + Pᵀ) / 2, where row n of P holds weights[n] at neighbors[n]."""
        starts, columns, values = kernels.symmetrize(neighbors, weights)
        return csr_matrix(starts, columns, values, len(neighbors))

    def fetched(self, matrix: sparse.csr_array, wanted: Ids) -> tuple[sparse.csr_array, Ids]:
        """A matrix of the `wanted` rows, and where each is in it. A team wants each row once."""
        return matrix, wanted

    def whole(self, matrix: sparse.csr_array) -> sparse.csr_array:
        return matrix

    def attraction(self, matrix: sparse.csr_array, order: Ids) -> Attraction:
        """Point i of a map is row order[i] of `matrix`."""
        attraction: Attraction = kernels.Attraction(*csr_arrays(matrix), order, order, 0)
        return attraction

    # Fields

    def exact_field(self, points: Array, weights: Array | None, kernel: str) -> Field:
        field: Field = kernels.exact_field(points, weights, kernel)
        return field

    def barnes_hut_field(
        self, points: Array, weights: Array | None, theta: float, reach: float, kernel: str
    ) -> Field:
        field: Field = kernels.barnes_hut_field(points, weights, theta, reach, kernel)
        return field

    def fgt_field(
        self,
        points: Array,
        weights: Array | None,
        terms: int,
        box_ratio: float,
        min_points: int,
        reach: int,
    ) -> Field:
        field: Field = kernels.fgt_field(points, weights, terms, box_ratio, min_points, reach)
        return field

    def grid_field(
        self, points: Array, weights: Array | None, order: int, spacing: float, taps: Doubles
    ) -> Field:
        field: Field = kernels.grid_field(points, weights, order, spacing, taps, None)
        return field

    def spread(
        self, points: Array, weights: Array | None, order: int, spacing: float, shape: Sequence[int]
    ) -> Array:
        nodes: Array = kernels.spread(points, weights, order, spacing, shape)
        return nodes

    def lattice_field(self, nodes: Array, order: int, spacing: float) -> Field:
        field: Field = kernels.lattice_field(nodes, order, spacing)
        return field

    def pair_weighted_sums(self, points: Array, weights: Array) -> tuple[Array, Array]:
        sums: tuple[Array, Array] = kernels.pair_weighted_sums(points, weights)
        return sums

    def bounds(self, points: Array) -> tuple[Doubles, Doubles]:
        # Column by column, which NumPy does many times faster than along an axis.
        columns = np.ascontiguousarray(points.T)
        low, high = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
        return low.astype(np.float64), high.astype(np.float64)

    def shifted(self, points: Array, origin: Array) -> Array:
        moved = np.empty_like(points)
        for axis, start in enumerate(origin.astype(points.dtype)):
            np.subtract(points[:, axis], start, out=moved[:, axis])
        return moved

    def place(
        self, points: Array, ids: Ids, weights: Floats, logarithmic: bool, repellers: Sequence[Any]
    ) -> Floats:
        places: Floats = kernels.place(points, ids, weights, logarithmic, repellers)
        return places

    # An optimiser's arithmetic

    def dot_products(self, left: Sequence[Array], right: Sequence[Array]) -> Doubles:
        products: Doubles = kernels.dot_products(left, right)
        return products

    def sum(self, vector: Array) -> float:
        return float(kernels.sum(vector))

    def combine(self, coefficients: Sequence[float], terms: Sequence[Array]) -> Array:
        combination: Array = kernels.combine(coefficients, terms)
        return combination

    def divide_rows(self, rows: Array, divisors: Array) -> Array:
        divided: Array = kernels.divide_rows(rows, divisors)
        return divided

    def cap_rows(self, rows: Array, limit: float) -> Array:
        capped: Array = kernels.cap_rows(rows, limit)
        return capped


CPU = Backend()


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
