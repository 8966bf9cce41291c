"""Distances from a few rows to many, under any metric, for a layout of the large distances."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from nembed._affinities.neighbors.exact import Exact
from nembed._affinities.neighbors.rows import FAST_METRICS, Encoding, every
from nembed._affinities.neighbors.search import Search, Training
from nembed._backends.communicator import Communicator
from nembed._backends.cpu import CPU
from nembed._utils.types import Array, Floats, Ids, on_host

# In medians. Nothing farther changes a layout, and squares stay finite.
_FARTHEST = 1e4
# Wide rows are fetched a block at a time. Each block costs a pass over the landmarks.
_ENTRIES_PER_BLOCK, _LEAST_ROWS_PER_BLOCK = 1 << 22, 200


def distances_among_rows(comm: Communicator, search: Search, chosen: Ids, landmarks: Ids) -> Floats:
    """From each of chosen[landmarks] to each chosen row, in any unit. `chosen` must rise."""
    metric, own = search.metric, comm.local_range(search.rows.shape[0])

    def rows_of(ids: Ids) -> Any:
        ids = ids[(ids >= own.start) & (ids < own.stop)] - own.start
        is_run = len(ids) and ids[-1] - ids[0] == len(ids) - 1  # and so needs no copy
        return comm.allgather(on_host(search.rows[slice(ids[0], ids[-1] + 1) if is_run else ids]))

    if metric in FAST_METRICS and not sparse.issparse(search.rows):
        distinct, places = np.unique(landmarks, return_inverse=True)
        step = max(_LEAST_ROWS_PER_BLOCK, _ENTRIES_PER_BLOCK // search.rows.shape[1])
        blocks = (rows_of(chosen[at : at + step]) for at in range(0, len(chosen), step))
        marks = _Landmarks(rows_of(chosen[distinct]), str(metric))
        return _bounded(np.hstack([marks.distances_to(block) for block in blocks]).take(places, 0))
    # A sample may have constant columns that the data has not.
    with warnings.catch_warnings(action="ignore"):
        training = Training.of(rows_of(chosen), metric, search.metric_params)
        return _bounded(Exact(training).distances_from(landmarks))


def distances_in_matrix(matrix: Any, chosen: Ids, landmarks: Ids) -> Floats:
    """The same from all distances, of which one triangle may be empty."""
    pairs = np.ix_(chosen[landmarks], chosen)
    return _bounded(np.fmax(on_host(matrix[pairs]), on_host(matrix[pairs[::-1]])).astype(float))


class _Landmarks:
    """Measures by products. Rounding spoils only the short distances, which do not matter here."""

    def __init__(self, X: Array, metric: str) -> None:
        self._encoding = Encoding.suited_to(CPU, X, metric)
        rows = self._encoding.rows(CPU, X)
        basis = rows.take(every(rows))
        self._centre = basis.mean(axis=0)
        basis -= self._centre
        self._lengths = np.einsum("lf,lf->l", basis, basis)
        basis *= -2
        # The kernel copies its basis, so a wide one goes in strips.
        self._strips = np.array_split(basis, min(len(basis), 1 + basis.size // _ENTRIES_PER_BLOCK))

    def distances_to(self, X: Array) -> Floats:
        rows = self._encoding.rows(CPU, X)
        parts = [CPU.to_basis(rows, self._centre, strip) for strip in self._strips]
        squared: Floats = np.vstack([products.T for products, _ in parts])
        squared += self._lengths[:, None]
        squared += parts[0][1]
        return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


def _bounded(distances: Array) -> Floats:
    some = distances.ravel()[:: 1 + distances.size // 1000]
    some = some[(some > 0) & (some < np.inf)]
    unit = np.median(some) if len(some) else 1
    with np.errstate(over="ignore"):
        distances /= unit
    return np.fmin(distances, _FARTHEST, out=distances).astype(np.float32, copy=False)
