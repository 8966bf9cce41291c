"""The polynomials and taps that make lattice.cu a grid or a Fast Gauss Transform."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import eval_hermite, factorial

from nembed._utils.types import Doubles


@dataclass(frozen=True)
class Basis:
    spacing: float
    step: int
    centre: float
    polynomials: Doubles  # by power, then by entry

    @property
    def width(self) -> int:
        return len(self.polynomials)


def splines(order: int, spacing: float) -> Basis:
    return Basis(spacing, 1, 0, _spline_polynomials(order))


@cache
def _spline_polynomials(order: int) -> Doubles:
    """From the cardinal B-spline's sum of truncated powers, in integers."""
    degree = order - 1

    def coefficient(power: int, piece: int) -> float:
        terms = (
            (-1) ** k * math.comb(order, k) * (piece - k) ** (degree - power)
            for k in range(piece + 1)
        )
        return float(math.comb(degree, power) * sum(terms) / math.factorial(degree))

    return np.array(
        [[coefficient(power, degree - j) for j in range(order)] for power in range(order)]
    )


@cache
def gauss_series(terms: int, box_ratio: float, reach: int) -> tuple[Basis, Doubles]:
    """exp(−(d + v − u)²) = Σ uᵅ/α! (−v)ᵝ/β! hₐ₊ᵦ(d), with each factor scaled to stay near 1."""
    side, powers = box_ratio * math.sqrt(2), np.arange(terms)
    norms = np.sqrt(2.0**powers * factorial(powers))
    basis = Basis(side, terms, 0.5, np.diag((2 * side) ** powers / norms))
    apart = -side * np.arange(-reach, reach + 1)[:, None, None]
    hermite = eval_hermite(powers[:, None] + powers, apart) * np.exp(-(apart**2))
    return basis, (-1.0) ** powers[:, None] * hermite / np.outer(norms, norms)
