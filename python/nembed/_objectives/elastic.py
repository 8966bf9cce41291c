"""The elastic embedding (Carreira-Perpiñán, 2010) and its variant with a logarithmic attraction."""

from dataclasses import dataclass
from typing import ClassVar

from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.scene import Scene
from nembed._objectives.terms import Term
from nembed._types import Array


@dataclass(frozen=True)
class Elastic:
    kernel: ClassVar[str] = "gaussian"
    logarithmic: ClassVar[bool] = False
    times_total_weight: ClassVar[bool] = False

    repulsion: float

    def energy(self, scene: Scene, points: Array) -> Term:
        """E = Σ w d² + λ Σ w⁻ exp(−d²)."""
        return scene.pull(points, self.logarithmic) + self.repulsion * scene.push(points)

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        return [fixed.gaussian(self.repulsion)]


@dataclass(frozen=True)
class LogElastic:
    kernel: ClassVar[str] = "gaussian"
    logarithmic: ClassVar[bool] = True
    times_total_weight: ClassVar[bool] = False

    repulsion: float
    halo: float | None

    def energy(self, scene: Scene, points: Array) -> Term:
        """E = Σ w log(1 + d²) + λ Σ [exp(−d²) + exp(−d²/s²) / sᴰ], with s the halo's width."""
        push = scene.push(points)
        if self.halo:
            push += self.halo ** -points.shape[1] * scene.push(points, self.halo)
        return scene.pull(points, self.logarithmic) + self.repulsion * push

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        widths = [1, self.halo] if self.halo else [1]
        return [fixed.gaussian(self.repulsion * width**-fixed.dimension, width) for width in widths]
