"""The leading principal axes, along which a search compares rows first."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nembed._native import kernels
from nembed._threads import serial_blas
from nembed._types import Array, Floats

# The axes only guide the search, so a sample and a few rounds of subspace iteration suffice.
_SAMPLE_SIZE = 3072
_ROUNDS = 2


@dataclass(frozen=True)
class Projection:
    scale: float
    centre: Floats
    axes: Floats | None  # orthonormal rows; None keeps every feature

    def __call__(self, rows: Array) -> Floats:
        coordinates: Floats
        if self.axes is None:
            coordinates = np.multiply(rows, np.float32(self.scale), dtype=np.float32)
            coordinates -= self.centre
        else:
            coordinates = kernels.project(rows, self.scale, self.centre, self.axes)[0]
        return coordinates


def principal_projection(
    rows: Array, scale: float, count: int, rng: np.random.Generator
) -> Projection:
    """At most `count` axes, the one of greatest variance first."""
    chosen = np.sort(rng.choice(len(rows), min(len(rows), _SAMPLE_SIZE), replace=False))
    sample = np.multiply(rows[chosen], np.float32(scale), dtype=np.float32)
    centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    sample -= centre
    sample /= kernels.largest_magnitude(sample) or 1
    columns = np.ascontiguousarray(sample.T)

    axes = rng.standard_normal((min(count, rows.shape[1]), rows.shape[1]), np.float32)
    with serial_blas():
        for _ in range(_ROUNDS):
            image = _products(columns, np.ascontiguousarray(_products(sample, axes).T))
            axes = np.ascontiguousarray(linalg.qr(image, mode="economic")[0].T)
        scores = np.ascontiguousarray(_products(sample, axes).T)
        rotation = np.linalg.eigh(_products(scores, scores).astype(np.float64))[1][:, ::-1]
        return Projection(scale, centre, np.ascontiguousarray(rotation.T @ axes, np.float32))


def _products(left: Floats, right: Floats) -> Floats:
    """left @ right.T, with the same bits at any thread count."""
    products: Floats = kernels.project(left, 1.0, np.zeros(left.shape[1], np.float32), right)[0]
    return products
