"""The term that ties a map's large distances to a reference layout."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nembed._objectives.pair_sums import PairSums
from nembed._objectives.point_data import PointData
from nembed._objectives.terms import Term
from nembed._utils.types import Array, Floats

# The share of a row that has no place. Shares are divided by, so it is not 0.
_UNPLACED = 1e-12


@dataclass(frozen=True, kw_only=True)
class GlobalTerm:
    """Adds pull × (1 − cos(x, R)) to an objective, between the map x and the reference R.

    The cosine ignores the map's scale, so it does not fight the repulsion.
    """

    pull: float = 0
    reference: PointData | None = None  # centred and of length 1; 0 for a row without a place
    placed: PointData | None = None  # 1 for a row that has a place; None if all have

    def tied_to(self, places: Floats, weight: float) -> Self:
        """A row of NaN has no place. Each other row adds `weight` to the pull."""
        # Column by column, which NumPy does many times faster than row by row.
        columns = np.array(places.T, np.float64, order="C")
        is_placed = ~np.isnan(columns[0])
        columns -= np.compress(is_placed, columns, axis=1).mean(axis=1, keepdims=True)
        placed = None
        if not is_placed.all():
            columns[:, ~is_placed] = 0
            placed = PointData(np.where(is_placed, 1, _UNPLACED).astype(np.float32))
        if not (length := np.sqrt(np.einsum("dn,dn->", columns, columns))):
            return self
        reference = PointData(np.stack(list(columns / length), axis=1, dtype=np.float32))
        return replace(self, pull=weight * int(is_placed.sum()), reference=reference, placed=placed)

    def tied_like(self, other: "GlobalTerm", share: float = 1) -> Self:
        return replace(
            self, pull=share * other.pull, reference=other.reference, placed=other.placed
        )

    def places(self) -> Floats | None:
        """The reference, with NaN for the rows that have no place."""
        if self.reference is None:
            return None
        if self.placed is None:
            return self.reference.values
        return np.where(self.placed.values[:, None] == 1, self.reference.values, np.nan)

    def _with_pull(self, energy: Term, sums: PairSums, points: Array) -> Term:
        if self.reference is None:
            return energy
        cosine = sums.cosine(points, self.reference, self.placed)
        return energy + Term(self.pull) + -self.pull * cosine
