"""F: the place of a new row, a minimum of E′ with the map held still."""

from typing import Any

import numpy as np

from nembed._backend import Backend
from nembed._new_points.frozen import FrozenMap
from nembed._types import Floats

# A row this much nearer to one training row than to the next is that row, but for rounding.
_SAME_ROW = 1e-4
# Of a training row's mean weight: the least that ties a new row to the map.
_LEAST_WEIGHT = 0.1


def project(backend: Backend, frozen: FrozenMap, X: Any) -> Floats:
    weighting = frozen.source.require_weighting("transform")
    least_weight = _LEAST_WEIGHT * frozen.total_weight / len(frozen.points)
    places = np.empty((X.shape[0], frozen.points.shape[1]), np.float32)
    for batch, found in frozen.neighbors_in_batches(backend, X, weighting.n_neighbors):
        second = found.distances[:, min(1, found.ids.shape[1] - 1)]
        is_new = found.distances[:, 0] > _SAME_ROW * np.where(second < np.inf, second, 0)
        places[batch] = frozen.points[found.ids[:, 0]]
        if is_new.any():
            weights = weighting.at_least(backend, least_weight, found.distances[is_new])
            points, repellers = frozen.on(backend)
            places[batch][is_new] = backend.place(
                points, found.ids[is_new], weights, frozen.objective.logarithmic, repellers
            )
    return places
