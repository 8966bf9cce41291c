"""The attractive weights as the kernels hold them, with points renumbered for locality."""

from functools import cached_property

from scipy import sparse

from nembed._backend import CPU, Attraction, Backend
from nembed._native import kernels
from nembed._sparse import csr_arrays
from nembed._team import Team
from nembed._types import Ids


class Graph:
    """Point i of a map is row order[i] of `matrix`."""

    def __init__(self, backend: Backend, matrix: sparse.csr_array, order: Ids) -> None:
        self.backend = backend
        self.matrix = matrix
        self.order = order
        self.size = len(order)

    @cached_property
    def attraction(self) -> Attraction:
        return self.backend.attraction(self.matrix, self.order)

    def ordered_matrix(self) -> sparse.csr_array:
        return self.matrix[self.order][:, self.order]

    def strongest(self, count: int) -> "Graph":
        """Each point's `count` heaviest edges."""
        edges = kernels.strongest_edges(*csr_arrays(self.matrix), count)
        return Graph(self.backend, self.backend.symmetrized(*edges), self.order)


def total_weight(matrix: sparse.csr_array, team: Team = CPU.team) -> float:
    """Σ w; a graph without edges counts as if each row summed to 1."""
    return team.total(CPU.sum(matrix.data)) or float(matrix.shape[1])
