"""Stochastic neighbour embedding (Hinton and Roweis, 2002)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.spatial import KDTree

from nembed._backends.interface import QUADRATIC, AttractionShape
from nembed._objectives.fixed_map import FixedMap, Repeller
from nembed._objectives.objective import OBJECTIVES
from nembed._objectives.pair_sums import PairSums
from nembed._objectives.terms import Term
from nembed._utils.blocks import row_blocks
from nembed._utils.types import Array, Doubles, is_on_gpu
from nembed.nbody._methods import METHODS

# Below this, a point's sum over the others drowns in the error of its own term, and is made anew.
_ISOLATED = 0.2
# Such a sum leaves out the terms below exp(−this) of its largest.
_NEGLIGIBLE_EXPONENT = 16


@OBJECTIVES.add("sne")
@dataclass(frozen=True)
class Sne:
    kernel: ClassVar[str] = "gaussian"
    shape: ClassVar[AttractionShape] = QUADRATIC
    times_total_weight: ClassVar[bool] = False

    repulsion: float

    def energy(self, sums: PairSums, points: Array) -> Term:
        """E = Σ p d² + λ Σₙ log Zₙ, with Zₙ = Σ′ₘ exp(−d²)."""
        backend, masses = sums.graph.backend, sums.level.masses
        totals, force = sums.method.field(backend, points, masses).evaluate()
        masses = np.ones_like(totals) if masses is None else masses
        crowded = totals - 1 >= _ISOLATED
        partitions = np.where(crowded, totals - 1, np.float32(1))
        shares = crowded * masses / partitions
        # Each point is in its own Zₙ's gradient, and in that of every point near it.
        from_others = sums.method.field(backend, points, shares).evaluate()[1]
        gradient = shares[:, None] * force + masses[:, None] * from_others
        value = float((masses * np.log(partitions)).sum(dtype=np.float64))
        isolated = _isolated_by_all_pairs if is_on_gpu(points) else _isolated
        repulsive = Term(value, ((-2, gradient),))
        if len(chosen := np.flatnonzero(~crowded)) and len(points) > 1:
            repulsive += isolated(points, masses, chosen)
        return sums.attraction(points, self.shape) + self.repulsion * repulsive

    def repellers(self, fixed: FixedMap) -> list[Repeller]:
        """The new point's own log Z, and to first order its share in the others'."""
        # Each Zₙ is ruled by a few near points, which no summary of the map has.
        fixed = replace(fixed, methods=METHODS)
        own = fixed.repeller(self.kernel, self.repulsion / 2)
        partitions = np.maximum(fixed.at_points(own) - 1, _ISOLATED)
        return [
            own._replace(floor=_ISOLATED),
            fixed.repeller(self.kernel, self.repulsion / 2, weights=1 / partitions),
        ]


def _isolated(points: Array, masses: Array, chosen: Array) -> Term:
    """Σ log Zₙ over the chosen points, pair by pair and relative to the largest term."""
    at: Doubles = points.astype(np.float64)
    tree = KDTree(at, balanced_tree=False, compact_nodes=False)
    nearest = np.asarray(tree.query(at[chosen], 2)[0])[:, 1]
    balls = tree.query_ball_point(
        at[chosen], np.sqrt(nearest**2 * (1 + 1e-9) + _NEGLIGIBLE_EXPONENT)
    )
    owner, other = (
        np.repeat(np.arange(len(chosen)), [len(ball) for ball in balls]),
        np.concatenate(list(balls)),
    )
    owner, other = (ids[chosen[owner] != other] for ids in (owner, other))

    stretch = at[chosen[owner]] - at[other]
    terms = masses[other] * np.exp(nearest[owner] ** 2 - np.square(stretch).sum(axis=1))
    partitions = np.bincount(owner, terms)
    forces = (terms / partitions[owner])[:, None] * stretch
    gradient = np.zeros(points.shape, np.float32)
    np.add.at(gradient, chosen[owner], forces.astype(np.float32))
    np.subtract.at(gradient, other, forces.astype(np.float32))
    return Term(float(np.sum(np.log(partitions) - nearest**2)), ((-2, gradient),))


def _isolated_by_all_pairs(points: Array, masses: Array, chosen: Array) -> Term:
    """The same in array operations alone, which a GPU can run."""
    value, gradient = 0.0, np.zeros_like(points)
    for block in row_blocks(len(chosen), len(points)):
        stretch = points[chosen[block], None] - points
        squared = (stretch * stretch).sum(axis=2)
        squared[np.cumsum(np.ones_like(chosen[block])) - 1, chosen[block]] = np.inf
        nearest = squared.min(axis=1, keepdims=True)
        terms = masses * np.exp(nearest - squared)
        partitions = terms.sum(axis=1, keepdims=True)
        forces = (terms / partitions)[:, :, None] * stretch
        gradient[chosen[block]] += forces.sum(axis=1)
        gradient -= forces.sum(axis=0)
        value += float((np.log(partitions) - nearest).sum(dtype=np.float64))
    return Term(value, ((-2, gradient),))
