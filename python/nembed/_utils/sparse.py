"""SciPy's sparse matrices on their way to and from the kernels and solvers."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from nembed._utils.types import Array


def csr_arrays(matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
    """Starts, columns and values, in the kernels' types."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data


def csr_matrix(starts: Array, columns: Array, values: Array, width: int) -> sparse.csr_array:
    if starts[-1] <= np.iinfo(np.int32).max:
        starts = starts.astype(np.int32)  # or SciPy would widen the columns to match
    return sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, width))


def symmetric_factor(matrix: sparse.sparray) -> SuperLU:
    """Of a positive definite matrix, which needs no pivoting and so keeps a sparse ordering."""
    return splu(
        matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )


def membership(groups: Array, count: int) -> sparse.csr_array:
    """Row n holds a 1 in the column groups[n]."""
    starts = np.arange(len(groups) + 1, dtype=np.int32)
    return sparse.csr_array(
        (np.ones(len(groups), np.float32), groups, starts), shape=(len(groups), count)
    )
