"""Symmetric SNE (Cook et al., 2007) and t-SNE (van der Maaten and Hinton, 2008)."""

from dataclasses import dataclass
from typing import ClassVar

from nembed._backends.interface import LOGARITHMIC, QUADRATIC, AttractionShape
from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.objective import OBJECTIVES
from nembed._objectives.pair_sums import PairSums
from nembed._objectives.terms import Term
from nembed._utils.types import Array

# Each point's own term of 1 is subtracted in single precision, which leaves about this much.
_ROUNDING = 1e-6


@OBJECTIVES.add("symmetric_sne")
@dataclass(frozen=True)
class SymmetricSne:
    kernel: ClassVar[str] = "gaussian"
    shape: ClassVar[AttractionShape] = QUADRATIC
    times_total_weight: ClassVar[bool] = True

    repulsion: float

    def energy(self, sums: PairSums, points: Array) -> Term:
        """E = Σ p f(d²) + λ log Σ′ K(d²), with p = w / Σ w."""
        rows, total = sums.level.rows, sums.level.total_weight
        partition = sums.repulsion(points) + Term(-rows)
        return sums.attraction(points, self.shape) + self.repulsion * total * partition.log(
            _ROUNDING * rows
        )

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        """One more point changes the logarithm only to first order."""
        repeller = fixed.repeller(self.kernel, 1)
        rows = len(fixed.points)
        partition = max(fixed.total(self.kernel, repeller) - rows, rows / 100)
        return [repeller._replace(coefficient=self.repulsion * fixed.total_weight / partition)]


@OBJECTIVES.add("tsne")
@dataclass(frozen=True)
class StudentSne(SymmetricSne):
    kernel: ClassVar[str] = "cauchy"
    shape: ClassVar[AttractionShape] = LOGARITHMIC
