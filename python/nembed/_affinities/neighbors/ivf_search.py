"""The search by an inverted-file (IVF) index, under the Euclidean, cosine and correlation metrics.

Rows are reduced by PCA, grouped into one list for each k-means centroid, and quantised to int8. A
query probes its nearest lists, and the best candidates are re-ranked on the original features.
"""

import math
import warnings
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from nembed._affinities.neighbors.calibration import calibrate
from nembed._affinities.neighbors.centroids import LEAST_FEATURES_TO_QUANTIZE, Centroids, k_means
from nembed._affinities.neighbors.duplicates import first_copies, unpack_originals
from nembed._affinities.neighbors.found import Neighbors
from nembed._affinities.neighbors.ivf_index import NEARBY_LISTS, Effort, Index, Queries
from nembed._affinities.neighbors.pca import Pca, fit_pca
from nembed._affinities.neighbors.rows import FAST_METRICS, Encoding, readable
from nembed._affinities.neighbors.search import SEARCHES, Built, Training
from nembed._affinities.neighbors.sparse_search import SparseSearch, search_seconds
from nembed._backends.cpu import CPU
from nembed._backends.interface import Backend, Rows
from nembed._utils import progress
from nembed._utils.archive import Archive
from nembed._utils.caches import PicklesFieldsOnly
from nembed._utils.types import Array, Floats, Ids, on_host
from nembed._utils.validation import one_of, real_number, whole_number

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
# Seconds on two cores for each entry of sparse rows, zeros included.
_ENTRY_COST = 5e-9
_SHORT_SECONDS = 2
# An index without PCA takes a byte for each feature, zeros included.
_WIDEST_SPARSE_WITHOUT_PCA = 4096
# The centroids of a sound file stay far below this, and their squares stay finite.
_GREATEST = 2.0**50


@SEARCHES.add("fast")
@dataclass(frozen=True)
class IvfSearch(PicklesFieldsOnly):
    priority: ClassVar[int] = 2
    is_distributed: ClassVar[bool] = True
    metric_params: ClassVar[None] = None

    encoding: Encoding
    rows: Any
    originals: Ids  # the first row equal to each; only those are ever found
    pca: Pca | None  # None if the index holds every feature
    quantized: bool
    centres: Floats
    effort: Effort

    @property
    def metric(self) -> str:
        return self.encoding.metric

    @classmethod
    def accepts(cls, training: Training) -> bool:
        return not training.metric_params and training.metric in FAST_METRICS

    @classmethod
    def build(
        cls, backend: Backend, training: Training, k: int, rng: np.random.Generator
    ) -> Built | None:
        X, metric = training.rows, str(training.metric)
        if not SparseSearch.accepts(training):
            return search_itself(
                CPU if sparse.issparse(X) else backend, X, metric, k, rng, training.n_scores
            )
        # Counts of genes share so many features that this index beats postings; words do not.
        if search_seconds(X) <= _SHORT_SECONDS + _ENTRY_COST * np.prod(X.shape):
            return None
        return search_itself(
            CPU, X, metric, k, rng, training.n_scores, X.shape[1] > _WIDEST_SPARSE_WITHOUT_PCA
        )

    @cached_property
    def _indexes(self) -> dict[str, Index]:
        return {}

    def query(self, backend: Backend, X: Any, k: int) -> Neighbors:
        backend = CPU if sparse.issparse(self.rows) else backend
        if backend.name not in self._indexes:
            centres = Centroids(backend, self.centres)
            points = self._queries(backend, self.rows, centres, 1)
            findable = _findable(self.originals, slice(0, len(self.originals)))
            self._indexes[backend.name] = Index(backend, points, centres, findable, self.quantized)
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

    def pack(self, arrays: dict[str, Array]) -> dict[str, Any]:
        arrays |= {"originals": self.originals, "list_centres": self.centres}
        if self.encoding.origin is not None:
            arrays["origin"] = self.encoding.origin
        if self.pca is not None:
            arrays |= {"centre": self.pca.centre, "axes": self.pca.axes}
        return {
            "factor": self.encoding.factor,
            "has_origin": self.encoding.origin is not None,
            "has_axes": self.pca is not None,
            "as_bytes": self.quantized,
            **asdict(self.effort),
        }

    @classmethod
    def unpack(
        cls, packed: dict[str, Any], archive: Archive, training: Training, size: int
    ) -> "IvfSearch":
        features, pca = training.rows.shape[1], None
        encoding = Encoding(
            one_of(training.metric, "metric", FAST_METRICS),
            real_number(packed["factor"], "factor", above=True),
            archive.array("origin", np.float64, (features,)) if packed["has_origin"] else None,
        )
        if packed["has_axes"]:
            pca = Pca(
                archive.array("centre", np.float32, (features,)),
                archive.array("axes", np.float32, (None, features)),
            )
            if np.abs(pca.centre).max() > _GREATEST or np.abs(pca.axes).max() > 2:
                raise ValueError("the principal axes are out of range")
            features = len(pca.axes)
        centres = archive.array("list_centres", np.float32, (None, features))
        if np.abs(centres).max() > _GREATEST:
            raise ValueError("the index's centroids are out of range")
        effort = Effort(
            whole_number(packed["probes"], "probes", 1, len(centres)),
            whole_number(packed["candidates"], "candidates", 1, size + 64),
        )
        rows, originals = readable(training.rows), unpack_originals(archive, size)
        return cls(encoding, rows, originals, pca, bool(packed["as_bytes"]), centres, effort)

    def _queries(self, backend: Backend, X: Any, centres: Centroids, probes: int) -> Queries:
        rows = coordinates = self.encoding.rows(backend, X)
        if self.pca is not None:
            coordinates = backend.rows(self.pca(backend, rows)[0])
        return Queries.of(rows, coordinates, centres, probes)


def search_itself(
    backend: Backend,
    X: Any,
    metric: str,
    k: int,
    rng: np.random.Generator,
    n_scores: int = 3,
    needs_pca: bool = False,
) -> Built | None:
    """Each row's k nearest distinct other rows, and its leading principal scores.

    With `needs_pca`, None if the search would need every feature in its index.
    """
    X, comm = readable(X), backend.comm
    encoding = Encoding.suited_to(backend, X, metric)
    rows = encoding.rows(backend, X)
    span, size, features = comm.local_range(X.shape[0]), comm.allreduce(X.shape[0]), X.shape[1]
    exact = size**2 * features <= _MOST_EXACT_WORK
    reduces = not exact and features > 1.5 * _AXES

    with progress.part("principal axes", 0, 0.15):
        principal = fit_pca(
            backend,
            rows,
            _AXES if reduces else int(np.clip(n_scores, _AXES_FOR_SCORES, _AXES)),
            rng,
        )
        reduced, lengths = principal(backend, rows)
        scores = np.ascontiguousarray(on_host(reduced[:, :n_scores]))
        originals = first_copies(
            comm,
            np.column_stack([scores[:, :3], on_host(lengths)]),
            lambda own, other: backend.rerank(rows, own, rows, other[:, None], 1)[1][:, 0] == 0,
        )

    # From the cheapest index to the most faithful, until one finds the neighbours.
    attempts: list[tuple[Pca | None, Rows, bool]] = []
    if reduces:
        attempts.append((principal, backend.rows(reduced), True))
    if not exact and backend.can_quantize and features >= LEAST_FEATURES_TO_QUANTIZE:
        attempts.append((None, rows, True))
    attempts.append((None, rows, False))
    with progress.part("building the index", 0.15, 0.35):
        for pca, coordinates, quantized in attempts:
            if needs_pca and pca is None:
                return None
            centres = k_means(backend, coordinates, 1 if exact else _list_count(size), rng)
            points = Queries.of(rows, coordinates, centres, NEARBY_LISTS, originals[span])
            index = Index(backend, points, centres, _findable(originals, span), quantized)
            if exact:
                effort, recall = Effort(1, k + 1 + _SPARE_CANDIDATES), 1.0
                break
            calibration = calibrate(index, points, k, rng)
            effort, recall = calibration.effort, calibration.recall
            if calibration.index_suffices:
                break
    if recall < _POOR_RECALL:
        warnings.warn(
            f"The data has little structure to search by: about {recall:.0%} of the nearest "
            "neighbours were found. For more, pass your own to Affinities.from_neighbors.",
            stacklevel=2,
        )
    with progress.part("finding neighbours", 0.35, 1):
        ids, squared = index.search(points, k, effort)
    search = IvfSearch(encoding, X, originals, pca, quantized, centres.points, effort)
    if comm.size == 1:
        search._indexes[backend.name] = index
    return Built(search, Neighbors(ids, encoding.distances(squared)), comm.allgather(scores))


def _findable(originals: Ids, span: slice) -> Ids:
    return np.flatnonzero(originals[span] == np.arange(span.start, span.stop)).astype(np.int32)


def _list_count(size: int) -> int:
    count = _LISTS_PER_ROOT * math.sqrt(size) * min(max(1, size / _MANY_ROWS) ** 0.3, 2)
    return max(1, min(size // _LEAST_LIST, round(count)))
