"""A tree of classes: the hops between them, and their places in the ball."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from nembed._utils.types import Array, Doubles
from nembed.hyperbolic._minimum import minimum

# Longer edges keep the branches apart, and crowd each branch's leaves.
_EDGE_LENGTH = 1.5
_DEEPEST = 6.0
_ITERATIONS = 400


class Hierarchy:
    """The classes are its first nodes, and a root above every top node is its last."""

    def __init__(self, parents: Any, classes: Sequence[Hashable]) -> None:
        if not isinstance(parents, Mapping):
            raise ValueError("hierarchy must be a dict from each class or group to its parent.")
        numbers = {name: number for number, name in enumerate(classes)}
        above: dict[int, int] = {}
        for name in classes:
            if name not in parents:
                raise ValueError(f"hierarchy has no parent for the class {name!r}.")
            path = set()
            while parents.get(name) is not None:
                path.add(name)
                if (parent := parents[name]) in path:
                    raise ValueError(f"hierarchy has a cycle through {parent!r}.")
                above[numbers[name]] = numbers.setdefault(parent, len(numbers))
                name = parent
        tops = [node for node in range(len(numbers)) if node not in above]
        # The root has no direction, so it cannot be a class.
        self.root = tops[0] if len(tops) == 1 and tops[0] >= len(classes) else len(numbers)
        above |= {top: self.root for top in tops if top != self.root}
        size = len(above) + 1
        self._edges = sparse.csr_array(
            (np.ones(len(above)), (list(above), list(above.values()))), (size, size)
        )
        self.class_count = len(classes)
        self.hops: Doubles = csgraph.shortest_path(self._edges, directed=False, unweighted=True)

    def in_ball(self, dimension: int, rng: np.random.Generator) -> Doubles:
        """The classes' tangent vectors, where hyperbolic distances best match the hops."""
        depths = self.hops[self.root]
        edge = min(_EDGE_LENGTH, _DEEPEST / depths.max())
        start = 0.3 * rng.standard_normal((len(depths), dimension)) * (dimension > 2)
        start[:, :2] += self._around_a_circle()
        start *= (edge * depths / np.linalg.norm(start, axis=1))[:, None]
        return minimum(partial(_stress, edge * self.hops, self.root), start, _ITERATIONS)[
            : self.class_count
        ]

    def _around_a_circle(self) -> Doubles:
        """In the order of a walk through the tree, so that no two branches cross."""
        order = csgraph.depth_first_order(self._edges, self.root, False, return_predecessors=False)
        angles = 2 * np.pi * np.argsort(order) / len(order)
        return np.column_stack([np.cos(angles), np.sin(angles)])


def _stress(wanted: Doubles, root: int, tangents: Doubles) -> tuple[float, Array]:
    """Σ (d / wanted − 1)², through the hyperboloid, where cosh d = x₀y₀ − x·y."""
    r = np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), 1e-9)
    u, sinh, cosh = tangents / r, np.sinh(r), np.cosh(r)
    x = sinh * u
    cosh_d = np.maximum(cosh * cosh.T - x @ x.T, 1 + 1e-12)
    inverse = np.divide(1, wanted, out=np.zeros_like(wanted), where=wanted > 0)
    misfit = (np.arccosh(cosh_d) - wanted) * inverse
    slopes = 4 * misfit * inverse / np.sqrt(cosh_d**2 - 1)
    by_x = -slopes @ x
    along = (by_x * u).sum(axis=1, keepdims=True)
    gradient = (along * cosh + slopes @ cosh * sinh) * u + sinh / r * (by_x - along * u)
    gradient[root] = 0
    return float(np.square(misfit).sum()), gradient
