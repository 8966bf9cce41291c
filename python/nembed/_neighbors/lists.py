"""Points sorted into lists around k-means centres."""

import numpy as np
from scipy import sparse

from nembed._native import kernels
from nembed._types import Floats, Ids

# Rough centres search nearly as well as converged ones.
_SAMPLES_PER_CENTRE = 24
_ROUNDS = 4


class Centres:
    def __init__(self, points: Floats) -> None:
        self.points = points
        self._index = kernels.ListIndex(
            points,
            np.zeros(len(points), np.float32),
            np.zeros(len(points), np.int32),
            np.median(points[:: max(1, len(points) // 32)], axis=0, keepdims=True),
        )

    def __len__(self) -> int:
        return len(self.points)

    def nearest(self, queries: Floats, count: int) -> Ids:
        ids: Ids = self._index.search(queries, np.zeros((len(queries), 1), np.int32), count)[0]
        return ids


def k_means(points: Floats, count: int, rng: np.random.Generator) -> Centres:
    size = min(len(points), _SAMPLES_PER_CENTRE * count)
    sample = points[rng.choice(len(points), size, replace=False)]
    centres = Centres(sample[:count])
    for _ in range(_ROUNDS):
        homes = centres.nearest(sample, 1)[:, 0]
        members = sparse.csc_array(
            (np.ones(size, np.float32), homes, np.arange(size + 1)), shape=(len(centres), size)
        )
        sizes = np.bincount(homes, minlength=len(centres)).astype(np.float32)
        centres = Centres((members @ sample)[sizes > 0] / sizes[sizes > 0, None])
    return centres
