"""How much to take from an index of candidates, as tried on a sample of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nembed._neighbors import kernels
from nembed._neighbors.candidates import ListIndex, PostingsIndex
from nembed._neighbors.distance import Distance
from nembed._neighbors.kernels import Points
from nembed._utils.types import Array, Ids

# Proposals for each neighbour that is wanted.
_PROPOSALS = (1.5, 2, 3, 4, 6, 8, 12)
# Nanoseconds to pick one proposal and fetch it from memory.
_PROPOSAL_COST = 40


@dataclass(frozen=True)
class Plan:
    breadth: int = 0  # of the look into the index; 0 for the exact search
    proposals: int = 0
    beam: int = 0  # of a walk; 0 for none


class Plans:
    """Those without a walk. A cost is in the rows that it would measure for each neighbour."""

    def __init__(
        self,
        index: ListIndex | PostingsIndex,
        distance: Distance,
        rows: Any,
        points: Points,
        sample: Ids,
        truth: Array,
        width: int,
    ) -> None:
        self._candidates, self._measure = index.of_training_rows, distance.measure
        self._points, self._sample, self._truth = points, sample, truth
        unit = width * (distance.pair_cost(rows) + _PROPOSAL_COST)
        self._costs = {
            Plan(breadth, round(share * width)): cost / unit + share
            for breadth, cost in index.costs.items()
            for share in _PROPOSALS
        }
        self._recalls: dict[Plan, float] = {}

    def cheapest(self, recall: float, most: float) -> Plan | None:
        return next((plan for plan in self._within(most) if self._recall(plan) >= recall), None)

    def best(self, most: float) -> Plan:
        return max(self._within(most), key=self._recall)

    def _within(self, most: float) -> list[Plan]:
        """The cheapest first, which is there whatever it costs."""
        first, *others = sorted(self._costs, key=self._costs.__getitem__)
        return [first, *(plan for plan in others if self._costs[plan] <= most)]

    def _recall(self, plan: Plan) -> float:
        if plan not in self._recalls:
            sample, points, k = self._sample, self._points, self._truth.shape[1]
            proposed = self._candidates.propose(sample, plan.breadth, plan.proposals)
            seeds = np.column_stack([sample, proposed])
            found = kernels.walk(self._measure, points, sample, points, seeds, k)
            self._recalls[plan] = sample_recall(found.values, self._truth)
        return self._recalls[plan]


def sample_recall(found: Array, truth: Array) -> float:
    """Both start with the row itself. A row as near as the last true neighbour counts as right."""
    return float(np.mean(found[:, 1 : truth.shape[1]] <= truth[:, -1:] * (1 + 1e-5)))
