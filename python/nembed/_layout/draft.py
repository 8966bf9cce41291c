"""A map in the making, on one level of a hierarchy of graphs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nembed._backend import Backend
from nembed._graph import Graph
from nembed._layout.levels import Level
from nembed._layout.settings import Settings
from nembed._native import kernels
from nembed._objectives.scene import Bodies
from nembed._types import Array, Floats, Ids, on_host

# Over each row's mean weight. Much less lets loosely tied points jump about; more slows all.
_LEAST_STIFFNESS = 0.1
# A group's members start this far apart.
_SCATTER = 0.1
# Then they move, by these shares, to where their springs would rest: once with quadratic ones,
# which frees those that the group had dragged into the wrong cluster, and then with logarithmic
# ones, which bring them out of the gaps. More of the first kind mixes the clusters' rims.
_SMOOTHING = [(False, 0.5)] + [(True, 0.8)] * 4
# Smaller maps fit in the cache in any order.
_LEAST_POINTS_TO_ORDER = 2000
# Each member of a team lays out so few groups by itself, which is faster than the exchanges.
_MOST_GROUPS_FOR_ONE = 6000


class Draft:
    """`points` are this member's share of the last level's, in the order of `graph`."""

    def __init__(
        self, levels: Sequence[Level], settings: Settings, order: Ids, points: Array
    ) -> None:
        backend, level = _backend_of(levels, settings), levels[-1]
        self.backend = backend
        self.levels = levels
        self.points = points
        is_shared = backend is settings.backend
        self.graph = Graph(
            backend, level.matrix if is_shared else settings.backend.whole(level.matrix), order
        )
        self._settings = settings
        masses = level.masses[order[backend.team.share(level.size)]]
        plain = level.masses.max() == 1
        least = np.float32(_LEAST_STIFFNESS * settings.total_weight / settings.rows) * masses
        pairs = settings.repulsive_weights
        self.bodies = Bodies(
            settings.rows,
            settings.total_weight,
            None if plain else backend.to_device(masses),
            None if plain else backend.to_device(1 / masses),
            backend.to_device(least),
            None if pairs is None else backend.to_device(pairs),
        )

    @classmethod
    def of(cls, levels: Sequence[Level], settings: Settings, points: Floats) -> "Draft":
        """From all the last level's points, in its own order."""
        order = np.arange(len(points), dtype=np.int32)
        if len(points) >= _LEAST_POINTS_TO_ORDER and settings.repulsive_weights is None:
            order = kernels.spatial_order(np.ascontiguousarray(points[:, :3]))
        backend = _backend_of(levels, settings)
        own = np.take(points, order[backend.team.share(len(points))], axis=0)
        return cls(levels, settings, order, backend.to_device(own))

    def refined(self, rng: np.random.Generator | None, smooth: bool = False) -> "Draft":
        """On the next finer level. Without `rng`, each group's members stay at its place."""
        points = _in_rows(self.levels[-1:], self.graph.order, self._whole(self.points))
        if rng is not None:
            points += _SCATTER * rng.standard_normal(points.shape, np.float32)
        finer = Draft.of(self.levels[:-1], self._settings, points)
        backend = finer.backend
        for logarithmic, share in _SMOOTHING if smooth else ():
            _, gradient, stiffness = finer.graph.attraction.evaluate(finer.points, logarithmic)
            stiffness = backend.combine([1, 1e-4], [stiffness, finer.bodies.least_stiffness])
            finer.points = backend.combine(
                [1, -share], [finer.points, backend.divide_rows(gradient, stiffness)]
            )
        return finer

    def shake(self, rng: np.random.Generator) -> None:
        backend = self.backend
        noise = rng.random((self.graph.size, self.points.shape[1]), np.float32) - np.float32(0.5)
        own = backend.to_device(noise[backend.team.share(len(noise))])
        self.points = backend.combine([1, _SCATTER], [self.points, own])

    def embedding(self, is_wanted: bool = True) -> Callable[[], Floats]:
        """Makes the map as it is now, with a row for each row of the data.

        A team must join its points at once, since its members may not all ask later.
        """
        joins = is_wanted and self.backend.team.size > 1
        points = self._whole(self.points) if joins else self.points
        return partial(_in_rows, self.levels, self.graph.order, points)

    def _whole(self, points: Array) -> Floats:
        return self.backend.team.joined(on_host(points))


def _backend_of(levels: Sequence[Level], settings: Settings) -> Backend:
    is_small = len(levels) > 1 and levels[-1].size <= _MOST_GROUPS_FOR_ONE
    return settings.backend.alone if is_small else settings.backend


def _in_rows(levels: Sequence[Level], order: Ids, ordered: Array) -> Floats:
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    points: Floats = np.take(on_host(ordered), places, axis=0)
    for level in reversed(levels):
        points = level.expanded(points)
    return points
