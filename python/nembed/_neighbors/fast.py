"""The native search in lists, under the Euclidean, cosine and correlation metrics."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nembed import _progress as progress
from nembed._backend import CPU, Backend, Rows
from nembed._caches import PicklesFieldsOnly
from nembed._neighbors.calibration import calibrate
from nembed._neighbors.copies import first_copies
from nembed._neighbors.found import Neighbors
from nembed._neighbors.index import NEARBY_LISTS, Effort, Index, Queries
from nembed._neighbors.lists import LEAST_FEATURES_FOR_BYTES, Centres, k_means
from nembed._neighbors.projection import Projection, principal_projection
from nembed._neighbors.rows import Encoding, readable
from nembed._types import Array, Floats, Ids, on_host

# Comparing every pair takes about a tenth of a second at this many products.
_MOST_EXACT_WORK = 4e9
# Candidates beyond k in an exact search, against the rounding of the matrix product.
_SPARE_CANDIDATES = 8
# Fewer axes scan faster and need more candidates measured.
_AXES = 128
_AXES_FOR_SCORES = 16
# More lists scan fewer points, and take longer to find and to choose among.
_LISTS_PER_ROOT = 1.5
_LEAST_LIST = 128
# Beyond this many rows the points no longer fit in the cache, and shorter lists pay.
_MANY_ROWS = 100_000
_POOR_RECALL = 0.7


@dataclass(frozen=True)
class FastSearch(PicklesFieldsOnly):
    encoding: Encoding
    rows: Any
    originals: Ids  # the first row equal to each; only those are ever found
    projection: Projection | None  # None if the lists hold every feature
    as_bytes: bool
    centres: Floats
    effort: Effort

    @property
    def metric(self) -> str:
        return self.encoding.metric

    @cached_property
    def _indexes(self) -> dict[str, Index]:
        return {}

    def query(self, backend: Backend, X: Any, k: int) -> Neighbors:
        backend = CPU if sparse.issparse(self.rows) else backend
        if backend.name not in self._indexes:
            centres = Centres(backend, self.centres)
            points = self._queries(backend, self.rows, centres, 1)
            findable = _findable(self.originals, slice(0, len(self.originals)))
            self._indexes[backend.name] = Index(backend, points, centres, findable, self.as_bytes)
        index = self._indexes[backend.name]
        queries = self._queries(backend, X, index.centres, self.effort.probes)
        effort = replace(self.effort, candidates=max(self.effort.candidates, k))
        ids, squared = index.search(queries, k, effort)
        return Neighbors(ids, self.encoding.distances(squared))

    def data(self, ids: Array) -> Any:
        """Training rows; of unit length under a metric that ignores lengths."""
        rows = on_host(self.rows[ids])
        if self.metric == "euclidean":
            return rows
        return self.encoding.rows(CPU, rows).take(np.arange(len(ids), dtype=np.int32))

    def _queries(self, backend: Backend, X: Any, centres: Centres, probes: int) -> Queries:
        rows = coordinates = self.encoding.rows(backend, X)
        if self.projection is not None:
            coordinates = backend.rows(self.projection(backend, rows)[0])
        return Queries.of(rows, coordinates, centres, probes)


def search_itself(
    backend: Backend,
    X: Any,
    metric: str,
    k: int,
    rng: np.random.Generator,
    must_project: bool = False,
) -> tuple[FastSearch, Neighbors, Floats] | None:
    """Each row's k nearest distinct other rows, and its leading principal scores.

    With `must_project`, None if the search would need every feature in its lists.
    """
    X, team = readable(X), backend.team
    encoding = Encoding.suited_to(backend, X, metric)
    rows = encoding.rows(backend, X)
    span, size, features = team.span(X.shape[0]), team.total(X.shape[0]), X.shape[1]
    exact = size**2 * features <= _MOST_EXACT_WORK
    projects = not exact and features > 1.5 * _AXES

    with progress.part("principal axes", 0, 0.15):
        principal = principal_projection(
            backend, rows, _AXES if projects else _AXES_FOR_SCORES, rng
        )
        projected, lengths = principal(backend, rows)
        scores = np.ascontiguousarray(on_host(projected[:, :3]))
        originals = first_copies(
            team,
            np.column_stack([scores, on_host(lengths)]),
            lambda own, other: backend.rerank(rows, own, rows, other[:, None], 1)[1][:, 0] == 0,
        )

    # From the cheapest lists to the most faithful, until one finds the neighbours.
    attempts: list[tuple[Projection | None, Rows, bool]] = []
    if projects:
        attempts.append((principal, backend.rows(projected), True))
    if not exact and backend.lists_hold_bytes and features >= LEAST_FEATURES_FOR_BYTES:
        attempts.append((None, rows, True))
    attempts.append((None, rows, False))
    with progress.part("sorting into lists", 0.15, 0.35):
        for projection, coordinates, as_bytes in attempts:
            if must_project and projection is None:
                return None
            centres = k_means(backend, coordinates, 1 if exact else _list_count(size), rng)
            points = Queries.of(rows, coordinates, centres, NEARBY_LISTS, originals[span])
            index = Index(backend, points, centres, _findable(originals, span), as_bytes)
            if exact:
                effort, recall = Effort(1, k + 1 + _SPARE_CANDIDATES), 1.0
                break
            calibration = calibrate(index, points, k, rng)
            effort, recall = calibration.effort, calibration.recall
            if calibration.lists_suffice:
                break
    if recall < _POOR_RECALL:
        warnings.warn(
            f"The data has little structure to search by: about {recall:.0%} of the nearest "
            "neighbours were found. For more, pass your own to Affinities.from_neighbors.",
            stacklevel=2,
        )
    with progress.part("finding neighbours", 0.35, 1):
        ids, squared = index.search(points, k, effort)
    search = FastSearch(encoding, X, originals, projection, as_bytes, centres.points, effort)
    if team.size == 1:
        search._indexes[backend.name] = index
    return search, Neighbors(ids, encoding.distances(squared)), team.joined(scores)


def _findable(originals: Ids, span: slice) -> Ids:
    return np.flatnonzero(originals[span] == np.arange(span.start, span.stop)).astype(np.int32)


def _list_count(size: int) -> int:
    count = _LISTS_PER_ROOT * math.sqrt(size) * min(max(1, size / _MANY_ROWS) ** 0.3, 2)
    return max(1, min(size // _LEAST_LIST, round(count)))
