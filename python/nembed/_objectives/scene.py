"""The sums that objectives are made of, on one graph and by one method."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from nembed._backend import dot
from nembed._graph import Graph
from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.terms import Term, added_up
from nembed._optimize.problem import Evaluation
from nembed._types import Array
from nembed.nbody._method import Method


class Objective(Protocol):
    kernel: ClassVar[str]
    logarithmic: ClassVar[bool]  # the attraction is log(1 + d²), not d²
    # The energy is the formula times Σ w, which keeps the Hessian near the graph's Laplacian.
    times_total_weight: ClassVar[bool]

    @property
    def repulsion(self) -> float: ...

    def energy(self, scene: "Scene", points: Array) -> Term: ...

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        """The repulsive part of E′ / 2, the energy of one new point on a fixed map."""


@dataclass(frozen=True)
class Bodies:
    """What is known of the points besides their edges."""

    rows: int  # of the data
    total_weight: float  # Σ w over the data's rows
    # How many rows each point stands for, and the inverse of that; None for one each.
    masses: Array | None
    inverse_masses: Array | None
    # Added to the attraction's stiffness, so that a loosely tied point takes no wild steps.
    least_stiffness: Array
    repulsive_weights: Array | None = None  # w⁻ for each pair


@dataclass(frozen=True)
class Scene:
    graph: Graph
    bodies: Bodies
    method: Method

    def pull(self, points: Array, logarithmic: bool) -> Term:
        """Σ w d², or Σ w log(1 + d²)."""
        energy, gradient, stiffness = self.graph.attraction.evaluate(points, logarithmic)
        return Term(energy, ((1, gradient),), ((1, stiffness),))

    def push(self, points: Array, width: float = 1) -> Term:
        """Σ w⁻ K(d² / width²) over all pairs, each point with itself included."""
        backend, bodies = self.graph.backend, self.bodies
        at = points if width == 1 else backend.combine([1 / width], [points])
        if bodies.repulsive_weights is not None:
            value, force = backend.pair_weighted_sums(at, bodies.repulsive_weights)
        else:
            value, force = self.method.field(backend, at, bodies.masses).evaluate()
        if bodies.masses is None or bodies.inverse_masses is None:
            return Term(backend.sum(value), ((-4 / width, force),))
        force = backend.divide_rows(force, bodies.inverse_masses)
        return Term(dot(backend, value, bodies.masses), ((-4 / width, force),))

    def evaluate(self, objective: Objective, points: Array) -> Evaluation:
        backend = self.graph.backend
        term = objective.energy(self, points)
        stiffness = added_up(backend, (*term.stiffness, (1, self.bodies.least_stiffness)))
        return Evaluation(points, term.value, added_up(backend, term.gradient), stiffness)
