"""How the kernels read the user's data: in place, as rows whose distances are Euclidean."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nembed._backends.communicator import Communicator
from nembed._backends.cpu_tables import Answers
from nembed._backends.interface import Backend, Rows
from nembed._utils.types import Array, Doubles, Floats, Ids, is_on_gpu, on_host
from nembed._utils.validation import require_finite

FAST_METRICS = ("euclidean", "cosine", "correlation")
READABLE_TYPES = tuple(map(np.dtype, ("u1", "i1", "u2", "i2", "i4", "i8", "f2", "f4", "f8")))

# With the largest entry near 2^32, squared distances stay finite for new rows up to 2^52, and
# differences 1e-28 times the largest still count.
_LARGEST_EXPONENT = 32


@dataclass(frozen=True)
class Encoding:
    """As in include/nembed/rows.hpp."""

    metric: str
    factor: float = 1.0
    origin: Doubles | None = None  # subtracted before the digits beyond float32's are lost

    @classmethod
    def suited_to(cls, backend: Backend, X: Any, metric: str) -> "Encoding":
        """Also refuses data that is not finite."""
        factor = scale_factor(backend, X)
        if metric != "euclidean":
            return cls(metric)
        if sparse.issparse(X) or X.dtype.itemsize <= 2 or X.dtype == np.float32:
            return cls(metric, factor)
        some = on_host(X[:: max(1, len(X) * backend.comm.size // 256)]).astype(np.float64)
        return cls(metric, factor, np.median(backend.comm.allgather(some * factor), axis=0))

    def rows(self, backend: Backend, X: Any) -> Rows:
        X = X.toarray() if self.origin is not None and sparse.issparse(X) else X
        return backend.rows(readable(X), self.metric, self.factor, self.origin)

    def answers(self, size: int, k: int) -> Answers:
        """Takes squared distances between the rows as read, and holds the metric's."""
        return Answers(size, k, self.factor if self.metric == "euclidean" else 0)

    def as_read(self, distances: Doubles) -> Doubles:
        """The distances between the rows as read, from the metric's."""
        return distances * self.factor if self.metric == "euclidean" else np.sqrt(2 * distances)


def scale_factor(backend: Backend, X: Any, exponent: int = _LARGEST_EXPONENT) -> float:
    """The power of two that takes the largest entry near 2^exponent. Refuses NaN and infinity."""
    largest = backend.largest_magnitude(X.data if sparse.issparse(X) else X)
    first_row = backend.comm.local_range(X.shape[0]).start
    if not math.isfinite(largest):
        require_finite(X, "X", first_row)
    largest = backend.comm.allgather(np.array([largest])).max()
    return float(2.0 ** min(exponent - math.frexp(largest)[1], 1000))


def readable(X: Any) -> Any:
    """X itself wherever the kernels can read it."""
    X = X if sparse.issparse(X) or is_on_gpu(X) else np.asarray(X)
    dtype = np.dtype(np.uint8) if X.dtype == np.bool_ else X.dtype.newbyteorder("=")
    dtype = dtype if dtype in READABLE_TYPES else np.dtype(np.float64)
    if sparse.issparse(X):
        return X.astype(dtype, copy=False)
    if is_on_gpu(X):
        return X.astype(dtype, order="C", copy=False)
    X = X.view(np.uint8) if X.dtype == np.bool_ else X
    return np.require(X, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def own_sample(comm: Communicator, among: Array, count: int, rng: np.random.Generator) -> Ids:
    """This rank's part of a sample of all ranks' `among`, in rising order."""
    span, size = comm.local_range(len(among)), comm.allreduce(len(among))
    chosen = np.sort(rng.choice(size, min(size, count), replace=False))
    own: Ids = among[chosen[(chosen >= span.start) & (chosen < span.stop)] - span.start]
    return own


def sample(comm: Communicator, rows: Rows, count: int, rng: np.random.Generator) -> Floats:
    return comm.allgather(rows.take(own_sample(comm, every(rows), count, rng)))


def every(rows: Rows) -> Ids:
    return np.arange(rows.shape[0], dtype=np.int32)
