"""Symmetric SNE (Cook et al., 2007) and t-SNE (van der Maaten and Hinton, 2008)."""

from dataclasses import dataclass
from typing import ClassVar

from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.scene import Scene
from nembed._objectives.terms import Term
from nembed._types import Array

# Each point's own term of 1 is subtracted in single precision, which leaves about this much.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class SymmetricSne:
    kernel: ClassVar[str] = "gaussian"
    logarithmic: ClassVar[bool] = False
    times_total_weight: ClassVar[bool] = True

    repulsion: float

    def energy(self, scene: Scene, points: Array) -> Term:
        """E = Σ p f(d²) + λ log Σ′ K(d²), with p = w / Σ w."""
        rows, total = scene.bodies.rows, scene.bodies.total_weight
        partition = scene.push(points) + Term(-rows)
        return scene.pull(points, self.logarithmic) + self.repulsion * total * partition.log(
            _ROUNDING * rows
        )

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        """One more point changes the logarithm only to first order."""
        repeller = fixed.gaussian(1) if self.kernel == "gaussian" else fixed.cauchy(1)
        rows = len(fixed.points)
        partition = max(float(fixed.at_points(repeller).sum()) - rows, rows / 100)
        return [repeller._replace(coefficient=self.repulsion * fixed.total_weight / partition)]


@dataclass(frozen=True)
class StudentSne(SymmetricSne):
    kernel: ClassVar[str] = "cauchy"
    logarithmic: ClassVar[bool] = True
