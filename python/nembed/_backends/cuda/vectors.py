"""An optimiser's arithmetic. Its results stay on the GPU, single numbers too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nembed._backends.cuda.kernels import BLOCK_SIZE, Kernels, cupy, reducing_blocks
from nembed._backends.scalars import Scalar

_MOST_VECTORS = 6  # as in vectors.cu
_kernels = Kernels("vectors")


def is_on_device(scalar: Scalar) -> bool:
    return not isinstance(scalar, int | float | np.generic)


def dot_products(left: Sequence[Any], right: Sequence[Any]) -> Any:
    """None among `right` is all ones."""
    size, firsts = left[0].size, range(0, len(left), _MOST_VECTORS)
    blocks = reducing_blocks(size)
    parts = cupy().empty((len(right), len(firsts), blocks, _MOST_VECTORS), np.float64)
    for column, other in enumerate(right):
        for batch, first in enumerate(firsts):
            some = _padded(left[first : first + _MOST_VECTORS], None)
            out = parts[column, batch]
            _kernels.run("dot_products", blocks * BLOCK_SIZE, other, size, out, *some)
    return parts.sum(axis=2).reshape(len(right), -1)[:, : len(left)].T


def total(vector: Any) -> Scalar:
    return dot_products([vector], [None])[0, 0]


def combine(coefficients: Sequence[Scalar], vectors: Sequence[Any]) -> Any:
    if len(vectors) > _MOST_VECTORS:
        first = combine(coefficients[:_MOST_VECTORS], vectors[:_MOST_VECTORS])
        return combine([1, *coefficients[_MOST_VECTORS:]], [first, *vectors[_MOST_VECTORS:]])
    out, factors = cupy().empty(vectors[0].shape, np.float32), _padded(coefficients, 0)
    numbers = [0.0 if is_on_device(each) else float(each) for each in factors]
    places = [each if is_on_device(each) else None for each in factors]
    _kernels.run("combine", out.size, out.size, out, *_padded(vectors, None), *numbers, *places)
    return out


def cap_rows(rows: Any, limit: float) -> Any:
    out = cupy().empty(rows.shape, np.float32)
    _kernels.run("cap_rows", len(rows), rows, *rows.shape, float(limit), out)
    return out


def corners(points: Any) -> Any:
    """The least of each coordinate, and below that the greatest."""
    size, dimension = points.shape
    parts = cupy().empty((reducing_blocks(size), 2, dimension), np.float64)
    Kernels.for_points("bounds", points).run("bounds", len(parts) * BLOCK_SIZE, points, size, parts)
    found = parts.max(axis=0)
    found[0] = -found[0]
    return found


def _padded(values: Sequence[Any], filler: Any) -> list[Any]:
    return [*values, *[filler] * (_MOST_VECTORS - len(values))]
