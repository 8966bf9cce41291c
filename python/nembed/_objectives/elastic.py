"""The elastic embedding (Carreira-Perpiñán, 2010) and its variant with a logarithmic attraction."""

from dataclasses import dataclass

from nembed._objectives.scene import Scene
from nembed._objectives.terms import Term
from nembed._types import Array


@dataclass(frozen=True)
class Elastic:
    repulsion: float

    def energy(self, scene: Scene, points: Array) -> Term:
        """E = Σ w d² + λ Σ w⁻ exp(−d²)."""
        return scene.pull(points, logarithmic=False) + self.repulsion * scene.push(points)


@dataclass(frozen=True)
class LogElastic:
    repulsion: float
    halo: float | None

    def energy(self, scene: Scene, points: Array) -> Term:
        """E = Σ w log(1 + d²) + λ Σ [exp(−d²) + exp(−d²/s²) / sᴰ], with s the halo's width."""
        push = scene.push(points)
        if self.halo:
            push += self.halo ** -points.shape[1] * scene.push(points, self.halo)
        return scene.pull(points, logarithmic=True) + self.repulsion * push
