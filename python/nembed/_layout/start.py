"""Where the points begin."""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lobpcg

from nembed._layout.levels import Level
from nembed._threads import serial_blas
from nembed._types import Array, Floats

# In standard deviations: an outlier starts no farther out, and coincident points this far apart.
_FARTHEST = 8
_JITTER = 1e-3
# A faint edge between all pairs, which gives a graph in several pieces leading eigenvectors.
_FAINT_EDGES = 1e-3
_EIGEN_ITERATIONS = 60


def standardized(points: Array, dimension: int, rng: np.random.Generator) -> Floats:
    """Centred, with a spread of about 1 whatever the outliers; missing axes hold only jitter."""
    points = points[:, :dimension].astype(np.float64)
    sample = points[:: max(1, len(points) // 4096)]
    centre = np.median(sample, axis=0)
    deviations = np.abs(sample - centre)
    # Nine in ten normal deviates are within 1.645.
    spread = np.quantile(deviations, 0.9, axis=0).max() / 1.645 or deviations.max() or 1
    start = _JITTER * rng.standard_normal((len(points), dimension), np.float32)
    start[:, : points.shape[1]] += (
        np.clip(points - centre, -_FARTHEST * spread, _FARTHEST * spread) / spread
    )
    return start


def spectral_start(level: Level, dimension: int, rng: np.random.Generator) -> Array:
    """The graph's smoothest functions, roughly: the first stage of a fit finishes the job."""
    size = level.size
    count = min(dimension, 8, size - 1)
    guess = rng.standard_normal((size, max(count, 1)))
    if level.matrix.nnz == 0:
        return guess
    weights = level.matrix.astype(np.float64)
    weights /= weights.sum() / size
    root = np.sqrt(weights.sum(axis=1) + _FAINT_EDGES)[:, None]
    normalized = sparse.csr_array(weights / root / root.T)
    constant = root / np.linalg.norm(root)

    def smoothed(vectors: Array) -> Array:
        vectors = vectors.reshape(size, -1)
        faint = _FAINT_EDGES * (vectors / root).mean(axis=0) / root
        result: Array = (
            vectors + normalized @ vectors + faint - 2 * constant * (constant * vectors).sum(axis=0)
        )
        return result

    operator = LinearOperator((size, size), matvec=smoothed, matmat=smoothed, dtype=np.float64)
    with serial_blas(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it reports that it has not converged
        vectors: Array = lobpcg(operator, guess, maxiter=_EIGEN_ITERATIONS)[1] / root
    return vectors
