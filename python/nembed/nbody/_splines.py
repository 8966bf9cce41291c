"""How finely B-splines must sample a kernel."""

import functools
import math
from collections.abc import Callable

import numpy as np

from nembed._utils.types import Doubles

ORDERS = (4, 6, 8, 12)
# Frequencies 2πk/h apart look alike on nodes h apart. These k hold all but a trace of the error.
ALIASES = np.array([-3, -2, -1, 1, 2, 3])
# The kernels' Fourier transforms along one axis.
SPECTRA: dict[str, Callable[[Doubles], Doubles]] = {
    "gaussian": lambda frequencies: math.sqrt(math.pi) * np.exp(-(frequencies**2) / 4),
    "cauchy": lambda frequencies: math.pi * np.exp(-np.abs(frequencies)),
}

_SPACINGS = np.geomspace(0.02, 0.75, 64)
_HIGHEST_FREQUENCY = {"gaussian": 12, "cauchy": 40}


def order_for(error: float) -> int:
    """Higher orders cost more for each point, and allow fewer nodes."""
    return 4 if error >= 5e-3 else 6 if error >= 1e-4 else 8 if error >= 1e-7 else 12


def spacing_for(error: float, dimension: int, order: int, kernel: str) -> float:
    """The widest that errs by at most `error` for a pair of unit weights."""
    wanted = math.log(error / math.sqrt(dimension))
    return float(np.exp(np.interp(wanted, np.log(_pair_errors(order, kernel)), np.log(_SPACINGS))))


@functools.cache
def _pair_errors(order: int, kernel: str) -> Doubles:
    """A bound on the aliasing error of the value and the force along one axis, at each spacing."""
    count = 160
    step = _HIGHEST_FREQUENCY[kernel] / count
    frequencies = step * (np.arange(count) + 0.5)[:, None, None]
    aliases = np.abs(frequencies + 2 * np.pi * ALIASES / _SPACINGS[:, None])
    leaked = (frequencies / np.maximum(aliases, frequencies)) ** order
    density = SPECTRA[kernel](frequencies) * leaked * np.maximum(2, (aliases + frequencies) / 2)
    errors: Doubles = density.sum(axis=(0, 2)) * step / np.pi
    return errors
