"""Ever coarser graphs, whose points each stand for a group of rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nembed._backend import Backend
from nembed._native import kernels
from nembed._sparse import csr_arrays
from nembed._types import Array, Floats, Ids

# Coarser graphs than this save no time and blur the large shapes.
MOST_COARSE_POINTS = 6000
# The faint edges between clusters decide where those lie, so fewer would harm the large shapes.
_EDGES_PER_GROUP = 30
_LEAST_SHRINKING = 1.5


@dataclass(frozen=True)
class Level:
    matrix: sparse.csr_array
    masses: Floats
    groups: Ids | None  # the point here of each finer point; None where they are the same

    @property
    def size(self) -> int:
        return len(self.masses)

    def centroids(self, finer: Array, finer_masses: Floats | float = 1) -> Floats:
        if self.groups is None:
            return finer
        sums = [np.bincount(self.groups, along * finer_masses, self.size) for along in finer.T]
        return (np.column_stack(sums) / self.masses[:, None]).astype(np.float32)

    def expanded(self, points: Floats) -> Floats:
        return points if self.groups is None else np.take(points, self.groups, axis=0)


def finest_level(backend: Backend, matrix: sparse.csr_array, originals: Ids | None) -> Level:
    """Equal rows become one point, so that they stay together."""
    size = matrix.shape[1]
    if originals is None or np.array_equal(originals, np.arange(size)):
        return Level(matrix, np.ones(size, np.float32), None)
    _, inverse, masses = np.unique(originals, return_inverse=True, return_counts=True)
    groups = inverse.astype(np.int32)
    own = backend.team.share(len(masses))
    rows, of_row = _members(backend, matrix, groups, own)
    merged = _membership(of_row - own.start, own.stop - own.start).T.tocsr() @ rows
    merged = sparse.csr_array(merged @ _membership(groups, len(masses)))
    return Level(merged, masses.astype(np.float32), groups)


def coarsened(backend: Backend, finest: Level) -> list[Level]:
    """The finest level, then coarser ones down to a few thousand points."""
    levels = [finest]
    while levels[-1].size > MOST_COARSE_POINTS:
        coarser = _merge_partners(backend, levels[-1])
        if coarser.size * _LEAST_SHRINKING > levels[-1].size:
            break
        levels.append(coarser)
    return levels


def _merge_partners(backend: Backend, level: Level) -> Level:
    """Each point joins its strongest neighbour, by weight per row so that groups stay even."""
    starts, columns, values = csr_arrays(level.matrix)
    per_row = values if level.masses.max() == 1 else values / np.take(level.masses, columns)
    partners = backend.team.joined(kernels.strongest_edges(starts, columns, per_row, 1)[0].ravel())
    partners = np.where(partners < 0, np.arange(level.size, dtype=np.int32), partners)
    count, groups = connected_components(_membership(partners, level.size), directed=False)
    own = backend.team.share(count)
    rows, of_row = _members(backend, level.matrix, groups, own)
    edges = kernels.contract(
        *csr_arrays(rows), of_row, groups, own.start, own.stop, _EDGES_PER_GROUP
    )
    masses = np.bincount(groups, level.masses).astype(np.float32)
    return Level(backend.symmetrized(*edges), masses, groups.astype(np.int32))


def _members(
    backend: Backend, matrix: sparse.csr_array, groups: Ids, own: slice
) -> tuple[sparse.csr_array, Ids]:
    """The rows of the groups in `own`, and the group of each."""
    members = np.flatnonzero((groups >= own.start) & (groups < own.stop)).astype(np.int32)
    rows, places = backend.fetched(matrix, members)
    of_row = np.empty_like(members)
    of_row[places] = groups[members]
    return rows, of_row


def _membership(groups: Ids, count: int) -> sparse.csr_array:
    starts = np.arange(len(groups) + 1, dtype=np.int32)
    return sparse.csr_array(
        (np.ones(len(groups), np.float32), groups, starts), shape=(len(groups), count)
    )
