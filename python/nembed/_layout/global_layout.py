"""A coarse layout of the data's large distances, made on the coarsest graph."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import ive

from nembed._backends.interface import QUADRATIC, Backend
from nembed._layout.levels import Level, group_means
from nembed._layout.paths import LEAST_POINTS, unrolled
from nembed._layout.start import standardized
from nembed._runtime.threads import serial_blas
from nembed._utils.types import Array, Floats, Ids, on_host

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
    backend = levels[-1].backend
    xp, arrays, members = backend.xp, backend.arrays, _one_member_each(levels)
    order = xp.argsort(members).astype(np.int32)
    landmarks = _spread_by_mass(backend, xp.take(levels[-1].masses, order), _LANDMARKS, rng)
    wanted = distances(xp.take(members, order), landmarks)
    if guess is None:
        classical = _classical(on_host(wanted), on_host(landmarks), dimension)
        start = standardized(backend, classical, dimension, rng)
    else:
        means = group_means(levels, standardized(backend, guess, dimension, rng))
        start = arrays.taken(means, order)
    points = arrays.scale_to_landmarks(wanted, landmarks, _STEPS, start)
    points = arrays.taken(points, arrays.inverse_order(order))
    springs = levels[-1].springs
    if springs is not None and int((springs.degrees() > 0).sum()) >= LEAST_POINTS:
        among = partial(_among, backend, distances, on_host(members))
        scaling = partial(_scaling, backend, dimension)
        points = unrolled(on_host(points), springs.whole().matrix, among, scaling)
    return standardized(backend, points, dimension, rng)


def _among(
    backend: Backend, distances: Distances, rows: Ids, chosen: Ids, landmarks: Ids
) -> Floats:
    """On the host, between points that stand for `rows` in any order."""
    order = np.argsort(rows[chosen])
    places = np.argsort(order).astype(np.int32)
    rising = distances(backend.to_device(rows[chosen][order]), backend.to_device(places[landmarks]))
    return np.ascontiguousarray(on_host(rising)[:, places])


def _scaling(backend: Backend, dimension: int, wanted: Floats, landmarks: Ids) -> Floats:
    start = np.ascontiguousarray(_classical(wanted, landmarks, dimension), np.float32)
    wanted, landmarks, start = map(backend.to_device, (wanted, landmarks, start))
    points: Floats = on_host(backend.arrays.scale_to_landmarks(wanted, landmarks, _STEPS, start))
    return points


class Diffusion:
    """The random walk on a level's graph, whose rows' weights sum to `unit` on average."""

    def __init__(self, level: Level, unit: float) -> None:
        self._xp, self._vectors = level.backend.xp, level.backend.local.vectors
        every = self._xp.arange(level.size, dtype=np.int32)
        self._attraction = level.graph.whole().attraction(every)
        self._weights = np.float32(unit) * level.masses

    def smoothed(self, points: Floats, time: float) -> Floats:
        """exp(−time L) points for the walk's Laplacian L, by a series of Chebyshev's."""
        factors, terms = ive(np.arange(2 + math.ceil(3.5 * math.sqrt(time))), time), [points]
        vectors, least = self._vectors, 4 * self._weights
        for k in range(1, len(factors)):
            _, gradient, stiffness = self._attraction.evaluate(terms[-1], QUADRATIC)
            # A group that holds most of its weight within is left as seldom as its rows leave it.
            pull = vectors.divide_rows(gradient, self._xp.maximum(stiffness, least))
            recurrence = [1, -1, 0] if k == 1 else [2, -2, -1]
            terms.append(vectors.combine(recurrence, [terms[-1], pull, terms[max(k - 2, 0)]]))
        return vectors.combine([factors[0], *2 * factors[1:]], terms)

    def strain(self, points: Floats) -> float:
        """The mean squared length of an edge, over that of the points from their centre."""
        weights = self._weights.astype(np.float64)
        centred = points - (points * weights[:, None]).sum(axis=0) / weights.sum()
        spread = float(self._xp.einsum("n,nd,nd->", weights, centred, centred))
        return float(self._attraction.evaluate(points, QUADRATIC)[0] / spread) if spread else 0.0


def _classical(distances: Floats, landmarks: Ids, dimension: int) -> Array:
    """Classical scaling of the landmarks, and the rest by theirs (de Silva and Tenenbaum, 2004)."""
    squared = np.square(distances, dtype=np.float64)
    squared -= squared[:, landmarks].mean(axis=1, keepdims=True)
    squared -= squared.mean(axis=0)
    with serial_blas():
        values, vectors = np.linalg.eigh(squared[:, landmarks])
    is_real = values[:dimension] < 1e-9 * values[0]
    axes = vectors[:, :dimension][:, is_real] / np.sqrt(-values[:dimension][is_real])
    return np.pad(np.einsum("ln,ld->nd", squared, axes), [(0, 0), (0, dimension - axes.shape[1])])


def _one_member_each(levels: Sequence[Level]) -> Ids:
    xp = levels[-1].backend.xp
    members: Ids = xp.arange(levels[-1].size, dtype=np.int32)
    for level in reversed(levels):
        if level.groups is not None:
            last = xp.zeros(level.size, np.int32)
            xp.maximum.at(last, level.groups, xp.arange(len(level.groups), dtype=np.int32))
            members = xp.take(last, members)
    return members


def _spread_by_mass(backend: Backend, masses: Floats, count: int, rng: np.random.Generator) -> Ids:
    """Each row is as likely to be drawn, so a heavy point may come more than once."""
    xp = backend.xp
    drawn: Ids = xp.arange(len(masses), dtype=np.int32)
    if len(masses) > count:
        shuffled = backend.arrays.generator(rng).permutation(len(masses))
        ends = xp.cumsum(xp.take(masses, shuffled), dtype=np.float64)
        drawn = xp.take(
            shuffled, xp.searchsorted(ends, (xp.arange(count) + 0.5) * ends[-1] / count)
        )
    return drawn.astype(np.int32)
