"""The k-means centroids of an inverted-file index, each of which has a list of points."""

import math

import numpy as np
from scipy import sparse

from nembed._affinities.neighbors.rows import every, sample
from nembed._backends.interface import Backend, Rows
from nembed._utils.types import Floats, Ids

# Rough centres search nearly as well as converged ones.
_SAMPLES_PER_CENTRE = 24
_ROUNDS = 4
# With fewer features products of floats cost less than quantising to int8.
LEAST_FEATURES_TO_QUANTIZE = 24
# Int8 tells centroids apart while they lie within so many of their own spacings of the middle.
_WIDEST_TO_QUANTIZE = 6
# A few may lie farther out, but those beyond this would all look alike.
_FARTHEST_TO_QUANTIZE = 20
# More lists scan fewer points, and take longer to find and to choose among.
_LISTS_PER_ROOT = 1.5
_LEAST_LIST = 128
# Beyond this many rows the points no longer fit in the cache, and shorter lists pay.
_MANY_ROWS = 100_000


class Centroids:
    """Under MPI, every rank holds them all."""

    def __init__(self, backend: Backend, points: Floats) -> None:
        self.points = points
        some = points[:: max(1, len(points) // 16)]
        self.middle = middle = np.median(some, axis=0, keepdims=True)
        self._index = backend.local.ivf_index(
            backend.rows(points),
            np.zeros(len(points), np.int32),
            middle,
            points.shape[1] >= LEAST_FEATURES_TO_QUANTIZE and _are_compact(backend, points, middle),
        )

    def __len__(self) -> int:
        return len(self.points)

    def nearest(self, queries: Rows, count: int, chosen: Ids | None = None) -> Ids:
        return self.search(queries, count, chosen)[0]

    def search(self, queries: Rows, count: int, chosen: Ids | None = None) -> tuple[Ids, Floats]:
        chosen = every(queries) if chosen is None else chosen
        return self._index.search(queries, chosen, np.zeros((len(chosen), 1), np.int32), count)


def _are_compact(backend: Backend, points: Floats, middle: Floats) -> bool:
    rows = backend.rows(points)
    chosen = every(rows)[:: max(1, len(points) // 16)].copy()
    others = np.tile(every(rows), (len(chosen), 1))
    spacings = backend.local.rerank(rows, chosen, rows, others, 2)[1][:, 1]
    radii = np.square(points[chosen] - middle).sum(axis=1)
    farthest = np.square(points - middle).sum(axis=1).max()
    return bool(
        len(points) > 1
        and np.mean(radii > _WIDEST_TO_QUANTIZE**2 * spacings) < 0.1
        and farthest <= _FARTHEST_TO_QUANTIZE**2 * np.median(spacings)
    )


def list_count(size: int) -> int:
    count = _LISTS_PER_ROOT * math.sqrt(size) * min(max(1, size / _MANY_ROWS) ** 0.3, 2)
    return max(1, min(size // _LEAST_LIST, round(count)))


def k_means(backend: Backend, points: Rows, count: int, rng: np.random.Generator) -> Centroids:
    """Nearby centroids get nearby numbers, which keeps a search in the cache."""
    some = rng.permutation(sample(backend.comm, points, _SAMPLES_PER_CENTRE * count, rng))
    centres = _refined(backend, some, count)
    regions = Centroids(backend, _refined(backend.local, centres, math.isqrt(len(centres))))
    order = np.argsort(regions.nearest(backend.rows(centres), 1).ravel(), kind="stable")
    return Centroids(backend, centres[order])


def _refined(backend: Backend, points: Floats, count: int) -> Floats:
    centres, size = points[:count], len(points)
    own = backend.rows(points[backend.comm.even_share(size)])
    for _ in range(_ROUNDS if count > 1 else 1):
        homes = backend.comm.allgather(Centroids(backend, centres).nearest(own, 1)[:, 0])
        members = sparse.csc_array(
            (np.ones(size, np.float32), homes, np.arange(size + 1)), shape=(len(centres), size)
        )
        sizes = np.bincount(homes, minlength=len(centres)).astype(np.float32)
        centres = (members @ points)[sizes > 0] / sizes[sizes > 0, None]
    return centres
