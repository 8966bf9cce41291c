"""The exact search of sparse rows, through the list of rows that hold each feature."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from nembed import _progress as progress
from nembed._backend import CPU, Backend
from nembed._caches import PicklesFieldsOnly
from nembed._native import kernels
from nembed._neighbors.copies import first_copies
from nembed._neighbors.found import Neighbors
from nembed._neighbors.rows import Encoding, readable
from nembed._sparse import csr_arrays
from nembed._types import Array, Ids, on_host

SPARSE_METRICS = ("euclidean", "cosine")

_FARTHEST = 2.0**52  # as in include/nembed/rows.hpp
_BATCHES = 50
# Seconds on two cores, for each product of two entries and for each pair of rows.
_PRODUCT_COST, _PAIR_COST = 6e-10, 1.5e-10
_LONG_SECONDS = 120


@dataclass(frozen=True)
class SparseSearch(PicklesFieldsOnly):
    encoding: Encoding
    rows: sparse.csr_array
    originals: Ids  # the first row equal to each; only those are ever found

    @property
    def metric(self) -> str:
        return self.encoding.metric

    @cached_property
    def _index(self) -> tuple[Any, Any, Array]:
        points = _encoded(self.rows, self.encoding)
        lengths = (points * points).sum(axis=1).astype(np.float32)
        lengths[self.originals != np.arange(len(lengths))] = np.inf
        return csr_arrays(points), csr_arrays(points.T.tocsr()), lengths

    def query(self, backend: Backend, X: Any, k: int) -> Neighbors:
        queries = csr_arrays(_encoded(on_host(X), self.encoding))
        ids, squared = kernels.search_sparse(queries, *self._index, k)
        return Neighbors(ids, self.encoding.distances(squared))

    def data(self, ids: Array) -> Any:
        """Training rows; of unit length under the cosine."""
        rows = self.rows[ids]
        return rows if self.metric == "euclidean" else _encoded(rows, self.encoding)[:, :-1]


def search_seconds(X: sparse.csr_array) -> float:
    """An estimate of the time that `search_sparse` takes."""
    counts = np.bincount(X.indices).astype(np.float64)
    return float(_PRODUCT_COST * np.square(counts).sum() + _PAIR_COST * X.shape[0] ** 2)


def search_sparse(X: sparse.csr_array, metric: str, k: int) -> tuple[SparseSearch, Neighbors]:
    """Each row's k nearest distinct other rows."""
    X = readable(X)
    encoding = Encoding.suited_to(CPU, X, metric)
    if (seconds := search_seconds(X)) > _LONG_SECONDS:
        warnings.warn(
            f"The exact search of {X.shape[0]:,} sparse rows takes about {seconds / 60:,.0f} "
            "minutes on two cores. Reducing them first, e.g. by TruncatedSVD, is faster.",
            stacklevel=2,
        )
    points = _encoded(X, encoding)
    directions = np.random.default_rng(0).random((points.shape[1], 2), np.float32)
    originals = first_copies(
        CPU.team,
        points @ directions,
        lambda own, other: np.diff((points[own] - points[other]).indptr) == 0,
    )
    search, size = SparseSearch(encoding, X, originals), X.shape[0]
    step, parts = max(2048, size // _BATCHES), []
    with progress.part("finding neighbours", 0, 1):
        for start in range(0, size, step):
            parts.append(search.query(CPU, X[start : start + step], k + 1))
            progress.reach((start + step) / size)
    return search, Neighbors.joined(parts).without(originals)


def _encoded(X: Any, encoding: Encoding) -> sparse.csr_array:
    rows = sparse.csr_array(X.astype(np.float64))
    rows.eliminate_zeros()
    if encoding.metric == "euclidean":
        with np.errstate(over="ignore"):
            rows.data = np.clip(rows.data * encoding.factor, -_FARTHEST, _FARTHEST)
    else:
        # An empty row gets a direction of its own, or it would be everyone's nearest.
        empty = sparse.csr_array((np.diff(rows.indptr) == 0)[:, None].astype(np.float64))
        rows = normalize(normalize(sparse.hstack([rows, empty], format="csr"), "max", copy=False))
    rows.sum_duplicates()
    return sparse.csr_array(rows, dtype=np.float32)
