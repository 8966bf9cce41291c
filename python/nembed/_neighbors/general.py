"""Exact neighbours through scikit-learn, for sparse data and any other metric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from nembed._caches import PicklesFieldsOnly
from nembed._native import kernels
from nembed._neighbors.found import Neighbors
from nembed._types import Array

Metric: TypeAlias = str | Callable[..., float]

_WORKING_MEGABYTES = 64


@dataclass(frozen=True)
class GeneralSearch(PicklesFieldsOnly):
    metric: Metric
    metric_params: dict[str, Any] | None
    rows: Any

    @cached_property
    def index(self) -> NearestNeighbors:
        options = dict(self.metric_params or {})
        return NearestNeighbors(
            p=options.pop("p", 2),
            metric=self.metric,
            metric_params=options,
            n_jobs=kernels.thread_count(),
        ).fit(self.rows)

    def query(self, X: Any, k: int) -> Neighbors:
        if sparse.issparse(X) != sparse.issparse(self.rows):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X)
        with config_context(working_memory=_WORKING_MEGABYTES):
            distances, ids = self.index.kneighbors(X, min(k, self.rows.shape[0]))
        if np.isnan(distances).any():
            row = np.flatnonzero(np.isnan(distances).any(axis=1))[0]
            raise ValueError(f"The metric {self.metric!r} gives NaN for row {row} of X.")
        missing = ((0, 0), (0, k - ids.shape[1]))
        distances = np.pad(np.maximum(distances, 0), missing, constant_values=np.inf)
        return Neighbors.nearest(np.pad(ids, missing), distances, k)

    def data(self, ids: Array | slice) -> Any:
        return self.rows[ids]
