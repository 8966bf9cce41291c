"""Distances from a few rows to many, under any metric, for a layout of the large distances."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from nembed._affinities.neighbors.exact import Exact
from nembed._affinities.neighbors.rows import FAST_METRICS, Encoding
from nembed._affinities.neighbors.search import Search, Training
from nembed._backends.communicator import Communicator
from nembed._backends.cpu import CPU
from nembed._utils.types import Array, Floats, Ids, on_host

# In medians. Nothing farther changes a layout, and squares stay finite.
_FARTHEST = 1e4


def distances_among_rows(comm: Communicator, search: Search, chosen: Ids, landmarks: Ids) -> Floats:
    """From each of chosen[landmarks] to each chosen row, in any unit. `chosen` must rise."""
    own = comm.local_range(search.rows.shape[0])
    rows = on_host(search.rows[chosen[(chosen >= own.start) & (chosen < own.stop)] - own.start])
    training = Training.of(comm.allgather(rows), search.metric, search.metric_params)
    if training.metric in FAST_METRICS and not sparse.issparse(rows):
        return _bounded(_by_products(training, landmarks))
    # A sample may have constant columns that the data has not.
    with warnings.catch_warnings(action="ignore"):
        return _bounded(Exact(training).distances_from(landmarks))


def distances_in_matrix(matrix: Any, chosen: Ids, landmarks: Ids) -> Floats:
    """The same from all distances, of which one triangle may be empty."""
    pairs = np.ix_(chosen[landmarks], chosen)
    return _bounded(np.fmax(on_host(matrix[pairs]), on_host(matrix[pairs[::-1]])).astype(float))


def _by_products(training: Training, landmarks: Ids) -> Floats:
    """Rounding spoils only the short distances, which do not matter here."""
    rows = Encoding.suited_to(CPU, training.rows, str(training.metric)).rows(CPU, training.rows)
    centre = (marks := rows.take(landmarks)).mean(axis=0)
    products, lengths = CPU.to_basis(rows, centre, 2 * (centre - marks))
    products += lengths[landmarks]
    squared: Floats = np.add(products.T, lengths, order="C")
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


def _bounded(distances: Array) -> Floats:
    some = distances.ravel()[:: 1 + distances.size // 1000]
    some = some[(some > 0) & (some < np.inf)]
    unit = np.median(some) if len(some) else 1
    with np.errstate(over="ignore"):
        distances /= unit
    return np.fmin(distances, _FARTHEST, out=distances).astype(np.float32, copy=False)
