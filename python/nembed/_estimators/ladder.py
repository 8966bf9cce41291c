"""The default repulsion's tuned constants: the weights of its Gaussians, and its λ."""

import math
from dataclasses import dataclass

from nembed._backends.interface import RUNG_RATIO
from nembed._estimators.recipe import BySize, between_sizes


@dataclass(frozen=True)
class Ladder:
    # In the plane, the Gaussian of width s weighs s to the minus this. At 2 that is nearly t-SNE's
    # kernel. Large clusters need a heavier tail to stand apart, which would cut a small map's
    # branches in pieces.
    decay: BySize = ((2000, 2), (10_000, 1.75), (70_000, 1.5))
    # The last λ. More keeps a few more neighbours, and narrows the gaps between clusters.
    repulsion: BySize = ((2000, 0.028), (12_000, 0.025), (70_000, 0.01))
    # Space has room for more repulsion, and each further dimension holds more of the tail.
    repulsion_in_space: float = 1.8
    decay_per_dimension: float = 0.6
    # The widest Gaussian is this times the square root of the points, or in space the cube root:
    # about a cluster's width.
    widest: float = 0.3
    # Its wide Gaussians hold a stray row where it is, so groups must split sooner than under a halo.
    group_repulsion: float = 0.007

    def rungs(self, size: int, dimension: int) -> tuple[float, ...]:
        """The widest fades in, so that one more row never changes the map at a stroke."""
        height = max(1, 1 + math.log(self.widest * size ** (1 / max(dimension, 2)), RUNG_RATIO))
        decay = between_sizes(self.decay, size) + (dimension - 2) * self.decay_per_dimension
        return tuple(
            min(1, height - k) * RUNG_RATIO ** (-decay * k) for k in range(math.ceil(height))
        )

    def final_repulsion(self, size: int, dimension: int) -> float:
        return between_sizes(self.repulsion, size) * (
            self.repulsion_in_space if dimension == 3 else 1
        )
