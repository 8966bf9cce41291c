"""The exact search of sparse rows, through postings: for each feature, the rows that hold it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from nembed._affinities.neighbors.duplicates import first_copies, unpack_originals
from nembed._affinities.neighbors.found import Neighbors
from nembed._affinities.neighbors.rows import Encoding, readable
from nembed._affinities.neighbors.search import SEARCHES, Built, Training
from nembed._backends import cpu_search
from nembed._backends.cpu import CPU
from nembed._backends.interface import Backend
from nembed._utils import progress
from nembed._utils.archive import Archive
from nembed._utils.caches import PicklesFieldsOnly
from nembed._utils.sparse import csr_arrays
from nembed._utils.types import Array, Ids, on_host
from nembed._utils.validation import one_of, real_number

SPARSE_METRICS = ("euclidean", "cosine")

_FARTHEST = 2.0**52  # as in include/nembed/rows.hpp
_BATCHES = 50
# Seconds on two cores, for each product of two entries and for each pair of rows.
_PRODUCT_COST, _PAIR_COST = 6e-10, 1.5e-10
_LONG_SECONDS = 120


@SEARCHES.add("sparse")
@dataclass(frozen=True)
class SparseSearch(PicklesFieldsOnly):
    priority: ClassVar[int] = 1
    is_distributed: ClassVar[bool] = False
    metric_params: ClassVar[None] = None

    encoding: Encoding
    rows: sparse.csr_array
    originals: Ids  # the first row equal to each; only those are ever found

    @property
    def metric(self) -> str:
        return self.encoding.metric

    @classmethod
    def accepts(cls, training: Training) -> bool:
        is_plain = training.metric in SPARSE_METRICS and not training.metric_params
        return is_plain and sparse.issparse(training.rows)

    @classmethod
    def build(cls, backend: Backend, training: Training, k: int, rng: np.random.Generator) -> Built:
        return Built(*search_sparse(training.rows, str(training.metric), k))

    @cached_property
    def _index(self) -> tuple[Any, Any, Array]:
        points = _encoded(self.rows, self.encoding)
        lengths = (points * points).sum(axis=1).astype(np.float32)
        lengths[self.originals != np.arange(len(lengths))] = np.inf
        return csr_arrays(points), csr_arrays(points.T.tocsr()), lengths

    def query(self, backend: Backend, X: Any, k: int) -> Neighbors:
        queries = csr_arrays(_encoded(on_host(X), self.encoding))
        ids, squared = cpu_search.search_sparse(queries, self._index, k)
        return Neighbors(ids, self.encoding.distances(squared))

    def data(self, ids: Array) -> Any:
        """Training rows; of unit length under the cosine."""
        rows = self.rows[ids]
        return rows if self.metric == "euclidean" else _encoded(rows, self.encoding)[:, :-1]

    def pack(self, arrays: dict[str, Array]) -> dict[str, Any]:
        arrays["originals"] = self.originals
        return {"factor": self.encoding.factor}

    @classmethod
    def unpack(
        cls, packed: dict[str, Any], archive: Archive, training: Training, size: int
    ) -> "SparseSearch":
        metric = one_of(training.metric, "metric", SPARSE_METRICS)
        encoding = Encoding(metric, real_number(packed["factor"], "factor", above=True))
        return cls(encoding, training.rows, unpack_originals(archive, size))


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
        CPU.comm,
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
