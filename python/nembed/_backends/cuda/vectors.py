"""An optimiser's arithmetic. Only the sums themselves come back to the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nembed._backends.cuda.kernels import BLOCK_SIZE, Kernels, cupy, reducing_blocks
from nembed._utils.types import Doubles

_MOST_VECTORS = 6  # as in vectors.cu
_kernels = Kernels("vectors")


def dot_products(left: Sequence[Any], right: Sequence[Any]) -> Doubles:
    """None among `right` is all ones."""
    size, products = left[0].size, np.empty((len(left), len(right)))
    parts = cupy().empty((reducing_blocks(size), _MOST_VECTORS), np.float64)
    for column, other in enumerate(right):
        for first in range(0, len(left), _MOST_VECTORS):
            some = left[first : first + _MOST_VECTORS]
            _kernels.run(
                "dot_products", len(parts) * BLOCK_SIZE, other, size, parts, *_padded(some, None)
            )
            products[first : first + len(some), column] = parts.sum(axis=0).get()[: len(some)]
    return products


def total(vector: Any) -> float:
    return float(dot_products([vector], [None])[0, 0])


def combine(coefficients: Sequence[float], vectors: Sequence[Any]) -> Any:
    if len(vectors) > _MOST_VECTORS:
        first = combine(coefficients[:_MOST_VECTORS], vectors[:_MOST_VECTORS])
        return combine([1, *coefficients[_MOST_VECTORS:]], [first, *vectors[_MOST_VECTORS:]])
    out = cupy().empty(vectors[0].shape, np.float32)
    factors = _padded(list(map(float, coefficients)), 0.0)
    _kernels.run("combine", out.size, out.size, out, *_padded(vectors, None), *factors)
    return out


def cap_rows(rows: Any, limit: float) -> Any:
    out = cupy().empty(rows.shape, np.float32)
    _kernels.run("cap_rows", len(rows), rows, *rows.shape, float(limit), out)
    return out


def bounds(points: Any) -> tuple[Doubles, Doubles]:
    size, dimension = points.shape
    parts = cupy().empty((reducing_blocks(size), 2, dimension), np.float64)
    Kernels.for_points("bounds", points).run("bounds", len(parts) * BLOCK_SIZE, points, size, parts)
    high, negated_low = parts.max(axis=0).get()
    if size and not np.isfinite([high, negated_low]).all():
        raise ValueError("a point is not finite")
    return -negated_low, high


def _padded(values: Sequence[Any], filler: Any) -> list[Any]:
    return [*values, *[filler] * (_MOST_VECTORS - len(values))]
