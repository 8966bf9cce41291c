"""The CPU's kernels on each rank's share, with the exchanges that make them whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nembed._backend import CPU, Attraction, Backend, Field, ListIndex, Rows
from nembed._native import kernels
from nembed._sparse import csr_arrays
from nembed._types import Array, Doubles, Floats, Ids
from nembed.distributed import _graphs as graphs
from nembed.distributed._search import ShardedLists, rerank_across
from nembed.distributed._team import MpiTeam


@dataclass(frozen=True)
class _SharedAttraction:
    team: MpiTeam
    own_rows: Attraction

    def evaluate(self, points: Array, logarithmic: bool) -> tuple[float, Array, Array]:
        energy, gradient, stiffness = self.own_rows.evaluate(self.team.joined(points), logarithmic)
        return self.team.total(energy), gradient, stiffness


@dataclass(frozen=True)
class _ReplicatedField:
    whole: Field
    own_points: Array

    def evaluate(self, targets: Array | None = None) -> tuple[Array, Array]:
        return self.whole.evaluate(self.own_points if targets is None else targets)


class MpiBackend(Backend):
    team: MpiTeam

    def __init__(self, team: MpiTeam) -> None:
        self.team = team

    @property
    def alone(self) -> Backend:
        return CPU

    def list_index(self, points: Rows, lists: Ids, centres: Floats, as_bytes: bool) -> ListIndex:
        return ShardedLists(self.team, points, lists, centres, as_bytes)

    def rerank(
        self, queries: Rows, chosen: Ids, points: Rows, candidates: Ids, k: int
    ) -> tuple[Ids, Floats]:
        return rerank_across(self.team, queries, chosen, points, candidates, k)

    def symmetrized(self, neighbors: Ids, weights: Floats) -> sparse.csr_array:
        return graphs.symmetrized(self.team, neighbors, weights)

    def fetched(self, matrix: sparse.csr_array, wanted: Ids) -> tuple[sparse.csr_array, Ids]:
        return graphs.fetched(self.team, matrix, wanted)

    def whole(self, matrix: sparse.csr_array) -> sparse.csr_array:
        return graphs.whole(self.team, matrix)

    def attraction(self, matrix: sparse.csr_array, order: Ids) -> Attraction:
        own = self.team.share(len(order))
        rows, places = self.fetched(matrix, order[own])
        return _SharedAttraction(
            self.team, kernels.Attraction(*csr_arrays(rows), places, order, own.start)
        )

    def exact_field(self, points: Array, weights: Array | None, *options: Any) -> Field:
        return self._replicated(CPU.exact_field, points, weights, options)

    def barnes_hut_field(self, points: Array, weights: Array | None, *options: Any) -> Field:
        return self._replicated(CPU.barnes_hut_field, points, weights, options)

    def fgt_field(self, points: Array, weights: Array | None, *options: Any) -> Field:
        return self._replicated(CPU.fgt_field, points, weights, options)

    def grid_field(
        self, points: Array, weights: Array | None, order: int, spacing: float, taps: Doubles
    ) -> Field:
        exchange = self.team.others if self.team.size > 1 else None
        field: Field = kernels.grid_field(points, weights, order, spacing, taps, exchange)
        return field

    def spread(
        self, points: Array, weights: Array | None, order: int, spacing: float, shape: Sequence[int]
    ) -> Array:
        nodes: Array = self.team.total(CPU.spread(points, weights, order, spacing, shape))
        return nodes

    def bounds(self, points: Array) -> tuple[Doubles, Doubles]:
        every = self.team.joined(np.array([CPU.bounds(points)]))
        return every[:, 0].min(axis=0), every[:, 1].max(axis=0)

    def dot_products(self, left: Sequence[Array], right: Sequence[Array]) -> Doubles:
        products: Doubles = self.team.total(CPU.dot_products(left, right))
        return products

    def sum(self, vector: Array) -> float:
        return float(self.team.total(CPU.sum(vector)))

    def _replicated(
        self,
        make: Callable[..., Field],
        points: Array,
        weights: Array | None,
        options: tuple[Any, ...],
    ) -> Field:
        every_weight = None if weights is None else self.team.joined(weights)
        return _ReplicatedField(make(self.team.joined(points), every_weight, *options), points)
