"""What an estimator plans a fit from, and the plan."""

from dataclasses import dataclass

from nembed._layout.stages import Stage
from nembed._objectives.point_data import PointData


@dataclass(frozen=True)
class Problem:
    """What an estimator plans its stages from."""

    size: int
    dimension: int
    # The mean attractive weight of a row over the mean repulsive weight of a pair: λ's unit.
    unit: float
    has_start: bool
    method: str  # of the sums
    charges: PointData | None = None


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    # The stages are a recipe that wants a start of spread 1, wherever that came from.
    is_recipe: bool = False
    coarsest_points: int | None = None  # None for the usual number
