"""The native search, for dense data under the Euclidean, cosine and correlation metrics."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nembed._caches import PicklesFieldsOnly
from nembed._native import kernels
from nembed._neighbors.calibration import calibrate
from nembed._neighbors.copies import first_copies
from nembed._neighbors.found import Neighbors
from nembed._neighbors.index import Effort, Index
from nembed._neighbors.lists import Centres, k_means
from nembed._neighbors.projection import Projection, principal_projection
from nembed._neighbors.rows import Encoding, largest_magnitude, power_of_two_scale, within_range
from nembed._types import Array, Floats, Ids
from nembed._validation import require_finite

# Comparing every pair takes about a tenth of a second at this many products.
_MOST_EXACT_WORK = 4e9
# Candidates beyond k in an exact search, against the rounding of the matrix product.
_SPARE_CANDIDATES = 8
# Fewer axes scan faster and need more candidates measured.
_AXES = 96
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
    rows: Array
    originals: Ids  # the first row equal to each; only those are ever found
    projection: Projection
    centres: Floats
    effort: Effort

    @property
    def metric(self) -> str:
        return self.encoding.metric

    @cached_property
    def index(self) -> Index:
        copies = self.originals != np.arange(len(self.rows))
        return Index(
            self.rows, self.projection, Centres(self.centres), self.projection(self.rows), copies
        )

    def query(self, X: Any, k: int) -> Neighbors:
        X = X.toarray() if sparse.issparse(X) else X
        scale = self.projection.scale
        rows = within_range(self.encoding.encode(X), scale)
        effort = replace(self.effort, candidates=max(self.effort.candidates, k))
        ids, squared = self.index.search(rows, self.projection(rows), k, effort)
        return Neighbors(ids, self.encoding.distances(squared, scale))

    def data(self, ids: Array | slice) -> Array:
        """Training rows, as near to what was given as their encoding allows."""
        return self.encoding.decode(self.rows[ids])


def search_itself(
    X: Array, metric: str, k: int, rng: np.random.Generator
) -> tuple[FastSearch, Neighbors, Floats]:
    """Each row's k nearest distinct other rows, and its leading principal scores."""
    encoding = Encoding.suited_to(X, metric)
    rows = encoding.encode(X)
    largest = largest_magnitude(rows)
    if not math.isfinite(largest):
        require_finite(X, "X")
    size, features = rows.shape
    exact = size**2 * features <= _MOST_EXACT_WORK
    projects = not exact and features > 1.5 * _AXES
    scale = power_of_two_scale(largest)
    principal = principal_projection(rows, scale, _AXES if projects else _AXES_FOR_SCORES, rng)
    projected, lengths = kernels.project(rows, scale, principal.centre, principal.axes)
    scores = projected[:, :3].copy()
    originals = first_copies(rows, scale, np.column_stack([scores, lengths]))
    copies = originals != np.arange(size)

    lists = _list_count(size)
    for projection in [principal] * projects + [replace(principal, axes=None)]:
        projected = projected if projection is principal else projection(rows)
        index = Index(rows, projection, k_means(projected, lists, rng), projected, copies)
        if exact:
            effort = Effort(len(index.centres), k + 1 + _SPARE_CANDIDATES)
            break
        calibration = calibrate(index, projected, k + 1, rng)
        effort = calibration.effort
        if calibration.projection_suffices:
            break
    if not exact and calibration.recall < _POOR_RECALL:
        warnings.warn(
            f"The data has little structure to search by: about {calibration.recall:.0%} of the "
            "nearest neighbours were found. For more, pass your own to Affinities.from_neighbors.",
            stacklevel=2,
        )
    ids, squared = index.search(rows, projected, k + 1, effort)
    search = FastSearch(encoding, rows, originals, projection, index.centres.points, effort)
    vars(search)["index"] = index
    return search, Neighbors(ids, encoding.distances(squared, scale)).without(originals), scores


def _list_count(size: int) -> int:
    count = _LISTS_PER_ROOT * math.sqrt(size) * min(max(1, size / _MANY_ROWS) ** 0.3, 2)
    return max(1, min(size // _LEAST_LIST, round(count)))
