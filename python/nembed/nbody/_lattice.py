"""The Cauchy kernel on a grid. It reaches everywhere, so the grid is dense and convolved by FFT."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from nembed._backend import Backend, Field
from nembed._native import kernels
from nembed._types import Array, Doubles
from nembed.nbody._method import Method
from nembed.nbody._splines import ALIASES, order_for, spacing_for

# A lattice with more nodes than this, and more for each point, is mostly empty space.
_MOST_NODES = 1 << 20
_MOST_NODES_PER_POINT = 32
# Sizes are rounded up to this, so that a growing map seldom needs a new transform of the kernel.
_SIZE_STEP = 16


@dataclass(frozen=True)
class ShiftedField:
    inner: Field
    origin: Array
    sources: Array  # relative to the origin

    def evaluate(self, targets: Array | None = None) -> tuple[Array, Array]:
        return self.inner.evaluate(self.sources if targets is None else targets - self.origin)


class Lattice:
    """Targets must lie within the sources' bounds. Points spread too wide go to `fallback`."""

    def __init__(self, order: int, spacing: float, fallback: Method) -> None:
        self.order = order
        self.spacing = spacing
        self._fallback = fallback
        self._last_spectrum: tuple[Any, Array] | None = None

    @classmethod
    def within(cls, error: float, dimension: int, fallback: Method) -> "Lattice":
        order = order_for(error)
        return cls(order, spacing_for(error, dimension, order, "cauchy"), fallback)

    def field(self, backend: Backend, points: Array, weights: Array | None = None) -> Field:
        low, high = bounds(points)
        if not self.fits(low, high, len(points)):
            return self._fallback.field(backend, points, weights)
        return self.covering(backend, points, weights, low, high)

    def fits(self, low: Doubles, high: Doubles, size: int) -> bool:
        nodes = np.log((high - low) / self.spacing + self.order).sum()
        return bool(nodes <= math.log(max(_MOST_NODES, _MOST_NODES_PER_POINT * size)))

    def covering(
        self, backend: Backend, points: Array, weights: Array | None, low: Doubles, high: Doubles
    ) -> ShiftedField:
        # On multiples of the spacing, so that the function stays the same while the map moves.
        origin = (np.floor(low / self.spacing) - 1) * self.spacing
        needed = (high - origin)[::-1] / self.spacing + self.order + 1
        shape = [_SIZE_STEP * math.ceil(nodes / _SIZE_STEP) for nodes in needed]
        shifted = np.empty_like(points)
        for axis, start in enumerate(origin.astype(points.dtype)):
            np.subtract(points[:, axis], start, out=shifted[:, axis])
        potential = self._convolved(
            backend.spread(shifted, weights, self.order, self.spacing, shape)
        )
        return ShiftedField(
            backend.lattice_field(potential, self.order, self.spacing),
            origin.astype(points.dtype),
            shifted,
        )

    def _convolved(self, charges: Array) -> Array:
        """Pads and crops one axis at a time, which skips the lines that are all zero or unused."""
        sizes = [fft.next_fast_len(2 * (size + self.order), real=True) for size in charges.shape]
        *outer, last = range(charges.ndim)
        with fft.set_workers(kernels.thread_count()):
            waves = fft.rfft(charges, sizes[last])
            for axis in reversed(outer):
                waves = fft.fft(waves, sizes[axis], axis, overwrite_x=True)
            waves *= self._spectrum(sizes, charges.dtype)
            for axis in outer:
                waves = fft.ifft(waves, axis=axis, overwrite_x=True)
                waves = waves[(slice(None),) * axis + (slice(charges.shape[axis]),)]
            return np.ascontiguousarray(fft.irfft(waves, sizes[last])[..., : charges.shape[last]])

    def _spectrum(self, sizes: list[int], dtype: Any) -> Array:
        """The kernel's, less the smoothing of the two splines."""
        if self._last_spectrum is not None and self._last_spectrum[0] == (sizes, dtype):
            return self._last_spectrum[1]
        offsets = np.ix_(
            *[(fft.fftfreq(size) * size * self.spacing).astype(dtype) for size in sizes]
        )
        spectrum: Array = fft.rfftn(
            1 / sum((offset**2 for offset in offsets), dtype.type(1))
        ).real.copy()
        for axis, size in enumerate(sizes):
            cycles = fft.fftfreq(size)[: spectrum.shape[axis], None] + np.append(ALIASES, 0)
            splines = np.sinc(cycles) ** (2 * self.order)
            factors = (splines[:, -1] / splines.sum(axis=1) ** 2).astype(dtype)
            spectrum *= factors.reshape(-1, *[1] * (len(sizes) - 1 - axis))
        self._last_spectrum = ((sizes, dtype), spectrum)
        return spectrum


def bounds(points: Array) -> tuple[Doubles, Doubles]:
    # Column by column, which NumPy does many times faster than along an axis.
    columns = np.ascontiguousarray(points.T)
    return columns.min(axis=1).astype(np.float64), columns.max(axis=1).astype(np.float64)
