"""A finished map, with the structures that it builds on first use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from nembed._caches import PicklesFieldsOnly
from nembed._neighbors.found import Neighbors
from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.scene import Objective
from nembed._source import Source
from nembed._types import Floats

# Bounds the memory of a batch of new rows; large batches share more of the search and the field.
_ENTRIES_PER_BATCH = 1 << 24


@dataclass(frozen=True)
class FrozenMap(PicklesFieldsOnly):
    """Two threads may both build a structure at first; either result is the same."""

    points: Floats
    source: Source
    objective: Objective
    total_weight: float

    @cached_property
    def repellers(self) -> list[Repeller]:
        if self.objective.repulsion == 0:
            return []
        return self.objective.repellers(FixedMap(self.points.astype(np.float64), self.total_weight))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def neighbors_in_batches(self, X: Any, k: int) -> Iterator[tuple[slice, Neighbors]]:
        stays_sparse = sparse.issparse(X) and self.source.originals is None
        width = (0 if stays_sparse else X.shape[1]) + 8 * k + 4 * (self.points.shape[1] + 8) ** 2
        step = max(1, _ENTRIES_PER_BATCH // width)
        for start in range(0, X.shape[0], step):
            batch = slice(start, start + step)
            yield batch, self.source.neighbors_of(X[batch], k, start)
