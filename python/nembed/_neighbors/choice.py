"""Picks the search for the data and the metric."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from nembed._backend import CPU, Backend
from nembed._neighbors.fast import FastSearch, search_itself
from nembed._neighbors.found import Neighbors
from nembed._neighbors.general import GeneralSearch, Metric, search_generally
from nembed._neighbors.postings import SPARSE_METRICS, SparseSearch, search_seconds, search_sparse
from nembed._neighbors.rows import FAST_METRICS
from nembed._types import Floats, on_host

Search: TypeAlias = FastSearch | SparseSearch | GeneralSearch

_SYNONYMS = {"l2": "euclidean"}
# Seconds on two cores for each entry, zeros included, of sparse rows that are searched in lists.
_ENTRY_COST = 5e-9
_SHORT_SECONDS = 2
# Lists of every feature take a byte for each, zeros included.
_WIDEST_SPARSE_IN_LISTS = 4096


def is_fast(metric: Metric, metric_params: dict[str, Any] | None) -> bool:
    return not metric_params and _SYNONYMS.get(str(metric), metric) in FAST_METRICS


def search(
    backend: Backend,
    X: Any,
    metric: Metric,
    metric_params: dict[str, Any] | None,
    k: int,
    rng: np.random.Generator,
) -> tuple[Search, Neighbors, Floats | None]:
    """The search, each row's k nearest other rows, and its principal scores if those were made."""
    if not is_fast(metric, metric_params):
        return *search_generally(on_host(X), metric, metric_params, k), None
    name = _SYNONYMS.get(str(metric), str(metric))
    has_postings = sparse.issparse(X) and name in SPARSE_METRICS
    found = None
    # Counts of genes share so many features that lists beat postings; words do not.
    if not has_postings or search_seconds(X) > _SHORT_SECONDS + _ENTRY_COST * np.prod(X.shape):
        must_project = has_postings and X.shape[1] > _WIDEST_SPARSE_IN_LISTS
        found = search_itself(CPU if sparse.issparse(X) else backend, X, name, k, rng, must_project)
    return found or (*search_sparse(X, name, k), None)
