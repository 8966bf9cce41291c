"""The Backend whose arrays are CuPy's."""

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from scipy import sparse

from nembed._backends.cpu import CPU
from nembed._backends.cuda import bases, graphs, placement, search, vectors
from nembed._backends.cuda.extents import Extents
from nembed._backends.cuda.kernels import cupy
from nembed._backends.cuda.lattices import Lattice, LatticeField, gauss_ladder, gauss_transform
from nembed._backends.cuda.pairwise import ExactField, TreeField, isolated_log_sums, sampled_sums
from nembed._backends.cuda.transfers import uploaded
from nembed._backends.interface import (
    Attraction,
    AttractionShape,
    Backend,
    DeviceError,
    Field,
    IvfIndex,
    Kernel,
    Rows,
)
from nembed._backends.scalars import Scalar
from nembed._utils.types import Array, Doubles, Floats, Ids, is_on_gpu


def cuda_backend() -> "CudaBackend":
    runtime = cupy().cuda.runtime
    try:
        count, cause = runtime.getDeviceCount(), "none is visible"
    except runtime.CUDARuntimeError as error:
        count, cause = 0, str(error)
    if count == 0:
        raise DeviceError(f"device='cuda' needs an NVIDIA GPU and its driver: {cause}.")
    return CudaBackend()


class CudaBackend(Backend):
    """On CuPy's current device."""

    device = "cuda"
    can_quantize = False

    def __init__(self) -> None:
        self.name = f"cuda:{cupy().cuda.runtime.getDevice()}"
        self.fft = importlib.import_module("cupyx.scipy.fft")
        self._extents = Extents()

    def __str__(self) -> str:
        runtime = cupy().cuda.runtime
        return str(runtime.getDeviceProperties(runtime.getDevice())["name"].decode())

    def to_device(self, array: Any) -> Any:
        if is_on_gpu(array):
            array = array if isinstance(array, cupy().ndarray) else cupy().from_dlpack(array)
            if f"cuda:{array.device.id}" != self.name:
                raise DeviceError(
                    f"The data is on GPU {array.device.id}, but CuPy's current device is "
                    f"{self.name}. Call within cupy.cuda.Device({array.device.id})."
                )
            return array
        return uploaded(array)

    def read(self, scalars: Sequence[Scalar]) -> Sequence[float]:
        return self._extents.read(scalars)

    def free_bytes(self) -> int:
        cp = cupy()
        return int(cp.cuda.runtime.memGetInfo()[0] + cp.get_default_memory_pool().free_bytes())

    def reusing_memory(self) -> AbstractContextManager[None]:
        """CuPy's pool does so always."""
        return nullcontext()

    def rows(
        self,
        array: Any,
        metric: str = "euclidean",
        factor: float = 1,
        origin: Doubles | None = None,
    ) -> Rows:
        return search.DeviceRows(self.to_device(array), metric, factor, origin)

    def largest_magnitude(self, values: Array) -> float:
        # Data on the host is checked there, so that it crosses to the GPU only once.
        on_gpu = is_on_gpu(values)
        return search.largest_magnitude(values) if on_gpu else CPU.largest_magnitude(values)

    def to_basis(self, rows: Any, centre: Floats, axes: Floats) -> tuple[Array, Array]:
        return search.to_basis(rows, centre, axes)

    def ivf_index(self, points: Any, lists: Ids, centres: Floats, quantized: bool) -> IvfIndex:
        return search.DeviceIvfIndex(points, lists, len(centres))

    def rerank(
        self, queries: Any, chosen: Ids, points: Any, candidates: Ids, k: int
    ) -> tuple[Ids, Floats]:
        return search.rerank(queries, chosen, points, candidates, k)

    def entropic_weights(self, distances: Doubles, perplexity: float) -> Floats:
        return graphs.entropic_weights(self.to_device(distances), perplexity)

    def fuzzy_weights(self, distances: Doubles, connectivity: float, total: float) -> Floats:
        return graphs.fuzzy_weights(self.to_device(distances), connectivity, total)

    def symmetrized(self, neighbors: Ids, weights: Floats) -> sparse.csr_array:
        return graphs.symmetrized(self.to_device(neighbors), self.to_device(weights))

    # Graphs stay on the host until they attract, so these six run there.

    def total_weight(self, matrix: sparse.csr_array) -> float:
        return CPU.total_weight(matrix)

    def strongest_edges(self, matrix: sparse.csr_array, count: int) -> tuple[Ids, Floats]:
        return CPU.strongest_edges(matrix, count)

    def paired(self, matrix: sparse.csr_array, masses: Floats) -> tuple[int, Ids]:
        return CPU.paired(matrix, masses)

    def merged(self, matrix: sparse.csr_array, groups: Ids, count: int) -> sparse.csr_array:
        return CPU.merged(matrix, groups, count)

    def contracted(
        self, matrix: sparse.csr_array, groups: Ids, count: int, edges: int
    ) -> tuple[Ids, Floats]:
        return CPU.contracted(matrix, groups, count, edges)

    def spatial_order(self, points: Floats) -> Ids:
        return CPU.spatial_order(points)

    def attraction(self, matrix: sparse.csr_array, order: Ids) -> Attraction:
        return graphs.DeviceAttraction(matrix, order)

    def exact_field(self, points: Array, weights: Array | None, kernel: Kernel) -> Field:
        return ExactField(points, weights, kernel)

    def sampled_sums(
        self, points: Array, weights: Array | None, kernel: Kernel, shifts: Array, factors: Doubles
    ) -> tuple[Array, Array]:
        return sampled_sums(points, weights, kernel, shifts, factors)

    def barnes_hut_field(
        self, points: Array, weights: Array | None, theta: float, reach: float, kernel: str
    ) -> Field:
        return TreeField(points, weights, theta, reach, kernel)

    def fgt_field(
        self,
        points: Array,
        weights: Array | None,
        terms: int,
        box_ratio: float,
        min_points: int,
        reach: int,
    ) -> Field:
        """Every box gets a series, however few its points."""
        return gauss_transform(
            points, weights, self.bounds(points), *bases.gauss_series(terms, box_ratio, reach)
        )

    def grid_field(
        self,
        points: Array,
        weights: Array | None,
        order: int,
        spacing: float,
        taps: Doubles,
        rungs: Sequence[float],
    ) -> Field:
        return gauss_ladder(
            points, weights, self.bounds(points), bases.splines(order, spacing), taps, rungs
        )

    def spread(
        self, points: Array, weights: Array | None, order: int, spacing: float, shape: Sequence[int]
    ) -> Any:
        lattice = Lattice(bases.splines(order, spacing), shape, points.dtype)
        return lattice.spread(points, weights)

    def lattice_field(self, nodes: Array, order: int, spacing: float) -> Field:
        lattice = Lattice(bases.splines(order, spacing), nodes.shape, nodes.dtype)
        return LatticeField(lattice, nodes, np.inf)

    def pair_weighted_sums(self, points: Array, weights: Array) -> tuple[Array, Array]:
        return ExactField(points, weights, "gaussian").evaluate()

    def isolated_log_sums(
        self, points: Array, masses: Array, is_chosen: Array
    ) -> tuple[Scalar, Array]:
        return isolated_log_sums(points, masses, is_chosen)

    def bounds(self, points: Array) -> tuple[Doubles, Doubles]:
        return self._extents.bounds(points)

    def shifted(self, points: Array, origin: Array) -> Any:
        return points - self.to_device(origin.astype(points.dtype))

    def place(
        self,
        points: Array,
        ids: Ids,
        weights: Floats,
        shape: AttractionShape,
        repellers: Sequence[Any],
    ) -> Floats:
        return placement.place(
            points, self.to_device(ids), self.to_device(weights), shape, repellers
        )

    def dot_products(self, left: Sequence[Array], right: Sequence[Array]) -> Any:
        return vectors.dot_products(left, right)

    def sum(self, vector: Array) -> Scalar:
        return vectors.total(vector)

    def combine(self, coefficients: Sequence[Scalar], terms: Sequence[Array]) -> Any:
        total = vectors.combine(coefficients, terms)
        self._extents.note_combined(total, coefficients, terms)
        return total

    def divide_rows(self, rows: Array, divisors: Array) -> Any:
        return rows / divisors[:, None]

    def cap_rows(self, rows: Array, limit: float) -> Any:
        capped = vectors.cap_rows(rows, limit)
        self._extents.note_capped(capped, limit)
        return capped
