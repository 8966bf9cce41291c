"""The leading principal axes, along which a search compares rows first."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nembed._affinities.neighbors.rows import sample
from nembed._backends.cpu import CPU
from nembed._backends.interface import Backend, Rows
from nembed._backends.threads import serial_blas
from nembed._utils.types import Array, Floats, on_host

# Fewer axes scan faster and need more candidates measured.
AXES = 128
AXES_FOR_SCORES = 16

# The axes only guide the search, so a sample and a few rounds of subspace iteration suffice.
_SAMPLE_SIZES = (256, 3072)
_SAMPLE_ENTRIES = 1 << 24
_ROUNDS = 2
# LAPACK notices no interrupt, and copies its input. So wide data is taken a strip at a time.
_FEATURES_PER_STRIP = 4096


@dataclass(frozen=True)
class Pca:
    centre: Floats
    axes: Floats  # orthonormal rows

    def __call__(self, backend: Backend, rows: Rows) -> tuple[Array, Array]:
        """The rows' coordinates, and their whole squared distances from the centre."""
        return backend.to_basis(rows, self.centre, self.axes)


def sample_size(features: int) -> int:
    return int(np.clip(_SAMPLE_ENTRIES // features, *_SAMPLE_SIZES))


def fit_pca(backend: Backend, rows: Rows, count: int, rng: np.random.Generator) -> Pca:
    """At most `count` axes, the one of greatest variance first."""
    features = rows.shape[1]
    some = sample(backend.comm, rows, sample_size(features), rng)
    centre = some.mean(axis=0, dtype=np.float64).astype(np.float32)
    some -= centre
    some /= CPU.largest_magnitude(some) or 1
    strips = np.array_split(some, -(-features // _FEATURES_PER_STRIP), axis=1)

    def products(left: Floats, right: Floats) -> Floats:
        """right @ left.T, with the same bits at any thread count."""
        origin = np.zeros(left.shape[1], np.float32)
        return _transposed(on_host(backend.to_basis(backend.rows(left), origin, right)[0]))

    axes = rng.standard_normal((min(count, features), features), np.float32)
    with serial_blas():
        for _ in range(_ROUNDS):
            scores = products(some, axes)
            images = (products(_transposed(strip), scores) for strip in strips)
            _orthonormalize(images, np.array_split(axes, len(strips), axis=1))
        scores = products(some, axes)
        rotation = np.linalg.eigh(products(scores, scores).astype(np.float64))[1][:, ::-1]
        for strip in np.array_split(axes, len(strips), axis=1):
            strip[:] = rotation.T @ strip
    return Pca(centre, axes)


def principal_scores(rows: Rows, count: int) -> Floats:
    pca = fit_pca(CPU, rows, int(np.clip(count, AXES_FOR_SCORES, AXES)), np.random.default_rng(0))
    return np.ascontiguousarray(pca(CPU, rows)[0][:, :count])


def _orthonormalize(strips: Iterable[Floats], out: list[Floats]) -> None:
    """Of rows that come in strips of columns: a QR of each, and then one of all their triangles."""
    triangles = []
    for strip, target in zip(strips, out, strict=True):
        basis, triangle = linalg.qr(strip.T, mode="economic", check_finite=False)
        target[:] = basis.T
        triangles.append(triangle)
    if len(out) > 1:
        mixes = np.split(linalg.qr(np.vstack(triangles), mode="economic")[0], len(out))
        for mix, target in zip(mixes, out, strict=True):
            target[:] = mix.T @ target


def _transposed(rows: Floats) -> Floats:
    """By strips that stay in the cache, which is several times as fast."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), 64):
        columns[:, start : start + 64] = rows[start : start + 64].T
    return columns
