"""A coarse layout of the data's large distances, made on the coarsest graph."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ive

from nembed._backends.cpu import CPU
from nembed._backends.interface import QUADRATIC, Backend
from nembed._layout.levels import Level, group_means
from nembed._layout.start import standardized
from nembed._utils.types import Array, Floats, Ids

# From the landmarks among some rising rows to all of those.
Distances = Callable[[Ids, Ids], Floats]


_LANDMARKS = 128
_STEPS = 30


def scaled(
    levels: Sequence[Level],
    distances: Distances,
    guess: Array | None,
    dimension: int,
    rng: np.random.Generator,
) -> Floats:
    """The last level's points by metric scaling, from a guess at the rows' places; of spread 1."""
    members = _one_member_each(levels)
    order = np.argsort(members)
    landmarks = _spread_by_mass(levels[-1].masses[order], _LANDMARKS, rng)
    wanted = distances(members[order], landmarks)
    if guess is None:
        start = standardized(_classical(wanted, landmarks, dimension), dimension, rng)
    else:
        start = group_means(levels, standardized(guess, dimension, rng))[order]
    points = np.empty_like(start)
    points[order] = CPU.scale_to_landmarks(wanted, landmarks, _STEPS, start)
    return standardized(points, dimension, rng)


class Diffusion:
    """The random walk on a level's graph, whose rows' weights sum to `unit` on average."""

    def __init__(self, backend: Backend, level: Level, unit: float) -> None:
        every = np.arange(level.size, dtype=np.int32)
        self._attraction = CPU.attraction(backend.gather_matrix(level.matrix), every)
        self._weights = np.float32(unit) * level.masses

    def smoothed(self, points: Floats, time: float) -> Floats:
        """exp(−time L) points for the walk's Laplacian L, by a series of Chebyshev's."""
        factors, terms = ive(np.arange(2 + math.ceil(3.5 * math.sqrt(time))), time), [points]
        for k in range(1, len(factors)):
            _, gradient, stiffness = self._attraction.evaluate(terms[-1], QUADRATIC)
            # A group that holds most of its weight within is left as seldom as its rows leave it.
            pull = CPU.divide_rows(gradient, np.maximum(stiffness, 4 * self._weights))
            recurrence = [1, -1, 0] if k == 1 else [2, -2, -1]
            terms.append(CPU.combine(recurrence, [terms[-1], pull, terms[max(k - 2, 0)]]))
        return CPU.combine([factors[0], *2 * factors[1:]], terms)

    def strain(self, points: Floats) -> float:
        """The mean squared length of an edge, over that of the points from their centre."""
        weights = self._weights.astype(np.float64)
        centred = points - np.average(points, 0, weights)
        spread = np.einsum("n,nd,nd->", weights, centred, centred)
        return float(self._attraction.evaluate(points, QUADRATIC)[0] / spread) if spread else 0.0


def _classical(distances: Floats, landmarks: Ids, dimension: int) -> Array:
    """Classical scaling of the landmarks, and the rest by theirs (de Silva and Tenenbaum, 2004)."""
    squared = np.square(distances, dtype=np.float64)
    squared -= squared[:, landmarks].mean(axis=1, keepdims=True)
    squared -= squared.mean(axis=0)
    values, vectors = np.linalg.eigh(squared[:, landmarks])
    is_real = values[:dimension] < 1e-9 * values[0]
    axes = vectors[:, :dimension][:, is_real] / np.sqrt(-values[:dimension][is_real])
    return np.pad(np.einsum("ln,ld->nd", squared, axes), [(0, 0), (0, dimension - axes.shape[1])])


def _one_member_each(levels: Sequence[Level]) -> Ids:
    members = np.arange(levels[-1].size, dtype=np.int32)
    for level in reversed(levels):
        if level.groups is not None:
            last = np.empty(level.size, np.int32)
            last[level.groups] = np.arange(len(level.groups), dtype=np.int32)
            members = last[members]
    return members


def _spread_by_mass(masses: Floats, count: int, rng: np.random.Generator) -> Ids:
    """Each row is as likely to be drawn, so a heavy point may come more than once."""
    if len(masses) <= count:
        return np.arange(len(masses), dtype=np.int32)
    shuffled = rng.permutation(len(masses))
    ends = np.cumsum(masses[shuffled], dtype=np.float64)
    drawn: Ids = shuffled[np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)]
    return drawn.astype(np.int32)
