"""Finds where the data is a surface or a curve, and gives its edges there springs.

The logarithmic attraction lets any edge break, and a heavy tail then opens every chance gap. But on
a surface the two ends of an edge have most of their neighbours in common, and in a cloud of many
dimensions or across a bridge they have few. That share is the edge's overlap.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nembed._backends.interface import QUADRATIC, Backend, Graph
from nembed._layout.levels import Level, expanded
from nembed._utils.types import Floats, Ids

_NEIGHBORS = 15
# An edge with less overlap is a short cut, of which a surface has next to none.
_SHORT_CUT = 0.3
# A point's own measures are mostly noise, so they are averaged so often over its neighbours.
_SMOOTHINGS = 10
# Between these shares of short cuts, a point goes from lying wholly on a surface to not at all.
_SHARES = (0.025, 0.082)
# The same for the share of a point's weight beyond its heaviest edges. Cut into few groups, a large
# cloud has no short cuts among those either, but each group has light edges to all the others.
_RESTS = (0.06, 0.1)
# If no point does so to this degree, springs would only cost time.
_LEAST_DEGREE = 0.25
# After so many steps, noise differs between neighbours by a mean square of about 1e-4 on a surface,
# and under 1e-6 in a cluster.
_DIFFUSION_STEPS, _LEAST_ROUGHNESS = 20, 3e-6
# Among fewer points, any cluster is too small to have short cuts.
_LEAST_POINTS = 400
# An edge with less overlap may be a bridge between two surfaces, and its spring is weaker.
_SURE_OVERLAP = 0.5


def surface_degrees(levels: list[Level]) -> Floats | None:
    """From 0 to 1, how surely each row lies on a surface; None if none does.

    The coarsest level decides, where a surface shows whatever its noise and its number of rows. A
    thick tube among many rows may look like a curve only on a still coarser one.
    """
    degrees = _degrees(levels)
    if len(levels) > 2 and (coarser := levels[-1].coarser()).size >= _LEAST_POINTS:
        degrees = np.maximum(degrees, _degrees([*levels, coarser]))
    return degrees if float(degrees.max()) > _LEAST_DEGREE else None


def _degrees(levels: list[Level]) -> Floats:
    local, graph = levels[-1].backend.local, levels[-1].graph.whole()
    xp, (ends, weights, overlaps) = local.xp, _edges(local, graph)
    heaviest = weights.sum(axis=1)
    weights /= xp.maximum(heaviest[:, None], 1e-30)
    counts = xp.maximum((ends >= 0).sum(axis=1), 1).astype(np.float32)
    shares = ((ends >= 0) & (overlaps < _SHORT_CUT)).sum(axis=1, dtype=np.float32) / counts

    def smoothed(values: Floats) -> Floats:
        for _ in range(_SMOOTHINGS):
            values = (weights * xp.take(values, xp.maximum(ends, 0))).sum(axis=1)
        return values

    degrees = xp.clip((_SHARES[1] - smoothed(shares)) / (_SHARES[1] - _SHARES[0]), 0, 1) ** 2
    if len(levels) > 1:
        rest = (1 - heaviest / xp.maximum(graph.degrees(), 1e-30)).astype(np.float32)
        degrees *= xp.clip((_RESTS[1] - smoothed(rest)) / (_RESTS[1] - _RESTS[0]), 0, 1)
    if float(degrees.max()) > _LEAST_DEGREE:
        noise = _diffused_noise(local, graph)
        steps = xp.take(noise, xp.maximum(ends, 0), axis=0) - noise[:, None]
        roughness = smoothed((weights * (steps * steps).mean(axis=2)).sum(axis=1))
        degrees *= xp.clip(roughness / _LEAST_ROUGHNESS - 1, 0, 1)
    return expanded(levels, degrees)


def _diffused_noise(backend: Backend, graph: Graph) -> Floats:
    """It stays uneven along a surface. A small cluster has no short cuts either, but levels it."""
    vectors, edges = (
        backend.vectors,
        graph.attraction(backend.xp.arange(graph.size, dtype=np.int32)),
    )
    noise: Floats = backend.arrays.generator(np.random.default_rng(0)).random(
        (graph.size, 3), np.float32
    )
    for _ in range(_DIFFUSION_STEPS):
        _, gradient, stiffness = edges.evaluate(noise, QUADRATIC)
        moves = vectors.divide_rows(gradient, backend.xp.maximum(stiffness, 1e-30))
        noise = vectors.combine([1, -0.5], [noise, moves])
    return noise


def with_springs(levels: list[Level], tautness: Floats) -> list[Level]:
    """`tautness` is each row's k / w: its springs' constants over its edges' weights."""
    backend, graph, xp = levels[0].backend, levels[0].graph, levels[0].backend.xp
    ends, weights, overlaps = _edges(backend, graph)
    own, at_points = (
        backend.comm.local_range(len(ends)),
        levels[0].centroids(tautness[:, None])[:, 0],
    )
    # The few edges carry the weight of all.
    factors = graph.degrees()[own] / xp.maximum(weights.sum(axis=1), 1e-30)
    weights *= xp.minimum(overlaps / _SURE_OVERLAP, 1) ** 2
    weights *= factors[:, None] * xp.minimum(
        at_points[own, None], xp.take(at_points, xp.maximum(ends, 0))
    )
    taut = [replace(levels[0], springs=graph.of_edges(ends, weights))]
    for level in levels[1:]:
        taut.append(level.above(taut[-1]))
    return taut


def _edges(backend: Backend, graph: Graph) -> tuple[Ids, Any, Floats]:
    """The ends, weights and overlaps of the heaviest edges of this process's points."""
    ends, weights = graph.strongest_edges(_NEIGHBORS)
    own = backend.comm.local_range(len(ends))
    return ends, weights, backend.arrays.overlaps(backend.comm.allgather(ends), own)
