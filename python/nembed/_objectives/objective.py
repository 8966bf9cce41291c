"""What a layout asks of the function that it minimises."""

from typing import ClassVar, Protocol

from nembed._backends.interface import AttractionShape, Kernel
from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.pair_sums import PairSums
from nembed._objectives.terms import Term
from nembed._utils.registry import Registry
from nembed._utils.types import Array

OBJECTIVES = Registry("the objective")


class Objective(Protocol):
    """A frozen dataclass whose fields are numbers or `PointData`. Model files store those."""

    # The energy is the formula times Σ w, which keeps the Hessian near the graph's Laplacian.
    times_total_weight: ClassVar[bool]

    @property
    def kernel(self) -> Kernel:
        """The repulsion's K."""

    @property
    def shape(self) -> AttractionShape: ...

    @property
    def repulsion(self) -> float:
        """λ."""

    def energy(self, sums: PairSums, points: Array) -> Term: ...

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        """The repulsive part of E′ / 2, the energy of one new point on a fixed map."""
