"""What umap-learn's sampling of edges minimises on average (Damrich and Hamprecht, 2021)."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from nembed._backends.interface import AttractionShape, UmapKernel
from nembed._objectives.fixed_map import FixedMap, Repeller, relative_charges
from nembed._objectives.objective import OBJECTIVES
from nembed._objectives.pair_sums import PairSums
from nembed._objectives.point_data import PointData
from nembed._objectives.terms import Term
from nembed._utils.types import Array
from nembed._utils.validation import real_number

# Of the squared width of q: the attraction is quadratic below this.
_SOFTENING = 1e-4
# A new row's edges have one direction, so they weigh about this share of a training row's.
_NEW_ROWS_SHARE = 2 / 3


def width_of(a: float, b: float) -> float:
    """The distance at which q is ½."""
    return float(a ** (-0.5 / b))


@OBJECTIVES.add("umap")
@dataclass(frozen=True)
class Umap:
    times_total_weight: ClassVar[bool] = False

    repulsion: float
    a: float
    b: float
    core: float
    charges: PointData | None

    def __post_init__(self) -> None:
        real_number(self.a, "a", 1e-20, most=1e20)
        real_number(self.b, "b", 0.1, most=10)
        real_number(self.core, "core", 1e-8, most=1e8)

    @cached_property
    def kernel(self) -> UmapKernel:
        return UmapKernel(self.a, self.b, self.core)

    @cached_property
    def shape(self) -> AttractionShape:
        return AttractionShape(False, self.a, self.b, _SOFTENING * width_of(self.a, self.b) ** 2)

    def energy(self, sums: PairSums, points: Array) -> Term:
        """E = −Σ μ log q − λ Σ cₙ cₘ log(1 − q), with q = 1 / (1 + a d²ᵇ) and the charges c."""
        repulsive = sums.repulsion(points, 1, self.charges)
        return sums.attraction(points, self.shape) + self.repulsion * repulsive

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        coefficient = _NEW_ROWS_SHARE * self.repulsion
        return [fixed.repeller(self.kernel, coefficient, 1, relative_charges(self.charges))]
