"""The attractive weights as the kernels hold them, with points renumbered for locality."""

from functools import cached_property

from scipy import sparse

from nembed._backends.interface import Attraction, Backend
from nembed._utils.types import Ids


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
        edges = self.backend.strongest_edges(self.matrix, count)
        return Graph(self.backend, self.backend.symmetrized(*edges), self.order)
