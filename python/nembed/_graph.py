"""The attractive weights as the kernels hold them, with points renumbered for locality."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from nembed._backend import Attraction, Backend
from nembed._native import kernels
from nembed._types import Array, Floats, Ids


class Graph:
    """Point i of a map is row order[i] of `matrix`."""

    def __init__(self, backend: Backend, matrix: sparse.csr_array, order: Ids) -> None:
        self.backend = backend
        self.matrix = matrix
        self.order = order
        self.size = len(order)

    @cached_property
    def attraction(self) -> Attraction:
        return self.backend.Attraction(*csr_arrays(self.matrix), self.order)

    def ordered_matrix(self) -> sparse.csr_array:
        return self.matrix[self.order][:, self.order]

    def strongest(self, count: int) -> "Graph":
        """Each point's `count` heaviest edges."""
        return Graph(
            self.backend,
            symmetrized(*kernels.strongest_edges(*csr_arrays(self.matrix), count)),
            self.order,
        )


def csr_arrays(matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
    """Starts, columns and values, in the kernels' types."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data


def symmetrized(neighbors: Ids, weights: Floats) -> sparse.csr_array:
    """(P + Pᵀ) / 2, where row n of P holds weights[n] at neighbors[n]."""
    starts, columns, values = kernels.symmetrize(neighbors, weights)
    if starts[-1] <= np.iinfo(np.int32).max:
        starts = starts.astype(np.int32)  # or SciPy would widen the columns to match
    return sparse.csr_array((values, columns, starts), shape=(len(neighbors),) * 2)


def total_weight(matrix: sparse.csr_array) -> float:
    """Σ w; a graph without edges counts as if each row summed to 1."""
    return float(kernels.sum(matrix.data)) or float(matrix.shape[0])


def symmetric_factor(matrix: sparse.sparray) -> SuperLU:
    """Of a positive definite matrix, which needs no pivoting and so keeps a sparse ordering."""
    return splu(
        matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
