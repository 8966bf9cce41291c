"""The elastic embedding (Carreira-Perpiñán, 2010) and its variant with a logarithmic attraction."""

from dataclasses import dataclass
from typing import ClassVar

from nembed._backends.interface import LOGARITHMIC, QUADRATIC, AttractionShape
from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.objective import OBJECTIVES
from nembed._objectives.pair_sums import PairSums
from nembed._objectives.terms import Term
from nembed._utils.types import Array


@OBJECTIVES.add("elastic")
@dataclass(frozen=True)
class Elastic:
    kernel: ClassVar[str] = "gaussian"
    shape: ClassVar[AttractionShape] = QUADRATIC
    times_total_weight: ClassVar[bool] = False

    repulsion: float

    def energy(self, sums: PairSums, points: Array) -> Term:
        """E = Σ w d² + λ Σ w⁻ exp(−d²)."""
        return sums.attraction(points, self.shape) + self.repulsion * sums.repulsion(points)

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        return [fixed.repeller(self.kernel, self.repulsion)]


@OBJECTIVES.add("log_elastic")
@dataclass(frozen=True)
class LogElastic:
    kernel: ClassVar[str] = "gaussian"
    shape: ClassVar[AttractionShape] = LOGARITHMIC
    times_total_weight: ClassVar[bool] = False

    repulsion: float
    halo: float | None

    def energy(self, sums: PairSums, points: Array) -> Term:
        """E = Σ w log(1 + d²) + λ Σ [exp(−d²) + exp(−d²/s²) / sᴰ], with s the halo's width."""
        repulsive = sums.repulsion(points)
        if self.halo:
            repulsive += self.halo ** -points.shape[1] * sums.repulsion(points, self.halo)
        return sums.attraction(points, self.shape) + self.repulsion * repulsive

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        widths = [1, self.halo] if self.halo else [1]
        return [
            fixed.repeller(self.kernel, self.repulsion * width**-fixed.dimension, width)
            for width in widths
        ]
