"""From distances to a graph, and the attraction of its edges."""

from typing import Any

import numpy as np
from scipy import sparse

from nembed._backends.cuda.kernels import Kernels, cupy
from nembed._backends.cuda.transfers import uploaded
from nembed._backends.cuda.vectors import total
from nembed._backends.interface import AttractionShape
from nembed._backends.scalars import Scalar
from nembed._utils.sparse import csr_arrays, csr_matrix
from nembed._utils.types import Floats, Ids

_kernels = Kernels("affinities")


def entropic_weights(distances: Any, perplexity: float) -> Floats:
    out = cupy().empty(distances.shape, np.float32)
    _kernels.run("entropic_weights", len(out), distances, *out.shape, float(perplexity), out)
    weights: Floats = out.get()
    return weights


def fuzzy_weights(distances: Any, connectivity: float, total: float) -> Floats:
    out = cupy().empty(distances.shape, np.float32)
    _kernels.run("fuzzy_weights", len(out), distances, *out.shape, float(connectivity), total, out)
    weights: Floats = out.get()
    return weights


def shape_arguments(shape: AttractionShape) -> tuple[bool, float, float, float]:
    return shape.is_quadratic, float(shape.a), float(shape.b), float(shape.softening)


def symmetrized(neighbors: Any, weights: Any) -> sparse.csr_array:
    cp, size = cupy(), len(neighbors)
    # One key more than the edges have, so that a run always follows the last that counts.
    keys = cp.full(2 * neighbors.size + 1, size << 32, np.int64)
    _kernels.run("edge_keys", neighbors.size, neighbors, weights, *neighbors.shape, keys)
    order = cp.argsort(keys)
    rising = cp.take(keys, order)
    firsts = cp.concatenate([cp.zeros(1, np.int64), cp.flatnonzero(rising[1:] != rising[:-1]) + 1])
    runs = len(firsts) - 1
    columns, values = cp.empty(runs, np.int32), cp.empty(runs, np.float32)
    _kernels.run("merge_edges", runs, keys, order, firsts, weights, runs, columns, values)
    starts = cp.searchsorted(cp.take(rising, firsts), cp.arange(size + 1, dtype=np.int64) << 32)
    return csr_matrix(starts.get(), columns.get(), values.get(), size)


class DeviceAttraction:
    def __init__(self, matrix: sparse.csr_array, order: Ids) -> None:
        starts, columns, values = map(uploaded, csr_arrays(matrix))
        places = np.empty_like(order)
        places[order] = np.arange(len(order), dtype=np.int32)
        self._graph = starts, cupy().take(uploaded(places), columns), values, uploaded(order)

    def evaluate(self, points: Any, shape: AttractionShape) -> tuple[Scalar, Any, Any]:
        size = len(points)
        out = [cupy().empty(shape, np.float32) for shape in (size, points.shape, size)]
        Kernels("attraction", DIM=points.shape[1]).run(
            "attract", size, *self._graph, *shape_arguments(shape), points, size, *out
        )
        return total(out[0]), out[1], out[2]
