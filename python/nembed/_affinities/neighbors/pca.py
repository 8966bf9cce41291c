"""The leading principal axes, along which a search compares rows first."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nembed._affinities.neighbors.rows import sample
from nembed._backends.cpu import CPU
from nembed._backends.interface import Backend, Rows
from nembed._backends.threads import serial_blas
from nembed._utils.types import Array, Floats, on_host

# The axes only guide the search, so a sample and a few rounds of subspace iteration suffice.
_SAMPLE_SIZES = (512, 3072)
_SAMPLE_ENTRIES = 1 << 24
_ROUNDS = 2


@dataclass(frozen=True)
class Pca:
    centre: Floats
    axes: Floats  # orthonormal rows

    def __call__(self, backend: Backend, rows: Rows) -> tuple[Array, Array]:
        """The rows' coordinates, and their whole squared distances from the centre."""
        return backend.to_basis(rows, self.centre, self.axes)


def fit_pca(backend: Backend, rows: Rows, count: int, rng: np.random.Generator) -> Pca:
    """At most `count` axes, the one of greatest variance first."""
    features = rows.shape[1]
    some = sample(
        backend.comm, rows, int(np.clip(_SAMPLE_ENTRIES // features, *_SAMPLE_SIZES)), rng
    )
    centre = some.mean(axis=0, dtype=np.float64).astype(np.float32)
    some -= centre
    some /= CPU.largest_magnitude(some) or 1
    columns = _transposed(some)

    def products(left: Floats, right: Floats) -> Floats:
        """right @ left.T, with the same bits at any thread count."""
        origin = np.zeros(left.shape[1], np.float32)
        return _transposed(on_host(backend.to_basis(backend.rows(left), origin, right)[0]))

    axes = rng.standard_normal((min(count, features), features), np.float32)
    with serial_blas():
        for _ in range(_ROUNDS):
            image = products(columns, products(some, axes))
            axes = np.ascontiguousarray(linalg.qr(image.T, mode="economic")[0].T)
        scores = products(some, axes)
        rotation = np.linalg.eigh(products(scores, scores).astype(np.float64))[1][:, ::-1]
        return Pca(centre, np.ascontiguousarray(rotation.T @ axes, np.float32))


def _transposed(rows: Floats) -> Floats:
    """By strips that stay in the cache, which is several times as fast."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), 64):
        columns[:, start : start + 64] = rows[start : start + 64].T
    return columns
