"""Turns data into the contiguous float32 or uint8 rows that the kernels read."""

import math
from dataclasses import dataclass

import numpy as np

from nembed._native import kernels
from nembed._types import Array, Doubles
from nembed._validation import require_finite, row_blocks

FAST_METRICS = ("euclidean", "cosine", "correlation")

# With the largest entry near 2^32, squared distances stay finite for new rows up to 2^52, and
# differences 1e-28 times the largest still count.
_LARGEST_EXPONENT = 32
_FARTHEST_EXPONENT = 52


@dataclass(frozen=True)
class Encoding:
    """Rows whose Euclidean distances have the order of the metric's."""

    metric: str
    origin: Doubles | None  # subtracted before the digits beyond float32's are lost
    factor: float  # applied before the range beyond float32's is lost

    @classmethod
    def suited_to(cls, X: Array, metric: str) -> "Encoding":
        if metric != "euclidean" or X.dtype.itemsize <= 2 or X.dtype.str[1:] == "f4":
            return cls(metric, None, 1.0)
        largest = max(abs(float(X.min())), abs(float(X.max())))
        if not math.isfinite(largest):
            require_finite(X, "X")
        factor = power_of_two_scale(largest, limit=1000)
        sample = X[:: max(1, len(X) // 256)].astype(np.float64, order="C")
        return cls(metric, np.median(sample * factor, axis=0), factor)

    def encode(self, X: Array) -> Array:
        if self.metric == "euclidean" and self.origin is None:
            dtype = np.uint8 if X.dtype in (np.uint8, np.bool_) else np.float32
            with np.errstate(over="ignore"):
                return np.require(X, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
        rows = np.empty(X.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in row_blocks(*X.shape):
                rows[block] = self._encode_block(X[block].astype(np.float64, order="C"))
        return rows

    def _encode_block(self, block: Doubles) -> Doubles:
        if self.origin is not None:
            block *= self.factor
            block -= self.origin
            return block
        largest = np.abs(block).max(axis=1, keepdims=True)
        block /= np.where(largest > 0, largest, 1)
        if self.metric == "correlation":
            block -= block.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        block /= np.where(lengths > 0, lengths, 1)
        return block

    def decode(self, rows: Array) -> Array:
        return rows if self.origin is None else (rows + self.origin) / self.factor

    def distances(self, squared: Array, scale: float) -> Doubles:
        """The metric's distances, from squared ones between rows times `scale`."""
        lengths: Doubles = np.sqrt(squared, dtype=np.float64)
        lengths /= scale
        return lengths / self.factor if self.metric == "euclidean" else lengths**2 / 2


def largest_magnitude(rows: Array) -> float:
    return 255.0 if rows.dtype == np.uint8 else float(kernels.largest_magnitude(rows))


def within_range(rows: Array, scale: float) -> Array:
    """Pulls in new rows so far out that their squared distances would overflow."""
    limit = min(2.0**_FARTHEST_EXPONENT / scale, float(np.finfo(np.float32).max))
    return (
        rows if largest_magnitude(rows) <= limit else np.clip(rows, -limit, limit, dtype=np.float32)
    )


def power_of_two_scale(largest: float, limit: int = 126) -> float:
    """A factor that changes no digit and brings `largest` to where float32 has most room."""
    return 2.0 ** min(max(_LARGEST_EXPONENT - math.frexp(largest)[1], -limit), limit)
