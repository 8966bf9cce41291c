"""The parameters of the Gauss transform on a grid: spline order, spacing and the nodes' kernel."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from nembed._backend import Backend, Field
from nembed._types import Array, Doubles

ORDERS = (4, 6, 8, 12)

_SPACINGS = np.geomspace(0.02, 0.75, 96)
# Frequencies 2πk/h apart look alike on nodes h apart. These k hold all but a trace of the error.
_ALIASES = np.array([-3, -2, -1, 1, 2, 3])


@dataclass(frozen=True)
class Grid:
    order: int
    spacing: float
    reach: float

    @classmethod
    def within(cls, error: float, reach: float, dimension: int, order: int) -> "Grid":
        """Errs by at most `error` for a pair of unit weights, if `order` allows it."""
        wanted = math.log(error / math.sqrt(dimension))
        spacing = np.exp(np.interp(wanted, np.log(_pair_errors(order)), np.log(_SPACINGS)))
        return cls(order, float(spacing), reach)

    @property
    def tap_count(self) -> int:
        return len(_taps(self))

    def field(self, backend: Backend, points: Array, weights: Array | None = None) -> Field:
        return backend.grid_field(points, weights, self.order, self.spacing, _taps(self))


def _gaussian_spectrum(frequencies: Doubles) -> Doubles:
    spectrum: Doubles = math.sqrt(math.pi) * np.exp(-(frequencies**2) / 4)
    return spectrum


@functools.cache
def _pair_errors(order: int) -> Doubles:
    """A bound on the aliasing error of the value and the force along one axis, at each spacing."""
    frequencies = np.linspace(0.03, 12, 200)[:, None, None]
    aliases = np.abs(frequencies + 2 * np.pi * _ALIASES / _SPACINGS[:, None])
    leaked = (frequencies / np.maximum(aliases, frequencies)) ** order
    density = _gaussian_spectrum(frequencies) * leaked * np.maximum(2, (aliases + frequencies) / 2)
    errors: Doubles = density.sum(axis=(0, 2)) * np.ptp(frequencies) / len(frequencies) / np.pi
    return errors


@functools.lru_cache(maxsize=256)
def _taps(grid: Grid) -> Doubles:
    """The kernel between nodes that, between two splines, is nearest the Gaussian in the mean."""
    size = 1024
    cycles = np.fft.rfftfreq(size)[:, None] + np.append(_ALIASES, 0)
    splines = np.sinc(cycles) ** (2 * grid.order)
    gaussian = _gaussian_spectrum(2 * np.pi * cycles / grid.spacing) / grid.spacing
    half = np.fft.irfft((gaussian * splines).sum(axis=1) / splines.sum(axis=1) ** 2)[: size // 2]
    # Coarse grids ring, so the taps end where they are as small as the Gaussian at its reach.
    least = max(math.exp(-(grid.reach**2)), 1e-14 * half[0])
    radius = np.flatnonzero(np.abs(half) >= min(least, half[0]))[-1]
    return np.concatenate([half[radius:0:-1], half[: radius + 1]])
