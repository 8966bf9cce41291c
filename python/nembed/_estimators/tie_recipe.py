"""The global term's tuned constants: the layout that it follows, and its weight μ."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nembed._estimators.job import Job
from nembed._estimators.plan import Plan
from nembed._estimators.recipe import BySize, between_sizes
from nembed._layout.global_layout import Diffusion, Distances, scaled
from nembed._layout.levels import Level
from nembed._layout.start import standardized
from nembed._objectives.global_term import GlobalTerm
from nembed._utils.types import Array, Floats


@dataclass(frozen=True)
class TieRecipe:
    # How long the scaled places diffuse along the graph. Without that, a cluster that the scaling
    # has spread over another is torn in two. A higher `global_weight` shortens it in proportion.
    smoothing: float = 45
    # A large cluster holds together by itself, so there the time is divided by this. So much
    # smoothing would draw the clusters onto each other, and leave their order to chance.
    sharpening: BySize = ((15_000, 1), (70_000, 4))
    # μ is this over the layout's strain: one that stretches the edges would tear the map if it
    # pulled hard, and one that the graph agrees with can be followed closely.
    weight_times_strain: float = 0.0017
    weights: tuple[float, float] = (0.1, 10.0)
    given_weight: float = 1.0  # μ for the user's reference
    # The share of μ in the first stages, where a small map's branches are still easily cut.
    first_share: float = 0.3
    # The most μ that they take at `global_weight=1`. More folds a surface before it has spread out.
    most_first_weight: float = 0.5

    def derived(
        self,
        levels: list[Level],
        distances: Distances,
        guess: Array | None,
        unit: float,
        job: Job,
        factor: float,
    ) -> tuple[Floats, float]:
        """The last level's places in a layout of the distances, and the μ that suits it."""
        # Not the seed: a fit that resumes must find the same layout, whether or not it has one.
        rng, walk = np.random.default_rng(0), Diffusion(job.backend, levels[-1], unit)
        rough = scaled(levels, distances, guess, job.dimension, rng)
        smooth = walk.smoothed(rough, self.smoothing)
        sharpening = between_sizes(self.sharpening, job.size)
        least, most = self.weights[0] * sharpening, self.weights[1]
        weight = max(
            least,
            self.weight_times_strain / max(walk.strain(smooth), self.weight_times_strain / most),
        )
        if (shortening := max(factor, 1) * sharpening) > 1:
            smooth = walk.smoothed(rough, self.smoothing / shortening)
        return standardized(smooth, job.dimension, rng), weight

    def first_share_of(self, weight: float) -> float:
        return min(self.first_share, self.most_first_weight / weight)

    def tied(self, plan: Plan, places: Floats, weight: float, first_share: float = 1) -> Plan:
        term, stages = GlobalTerm().tied_to(places, weight), plan.stages
        shares = np.geomspace(1, first_share, len(stages))[::-1].tolist()
        objectives: list[Any] = [stage.objective for stage in stages]
        stages = [
            replace(stage, objective=objective.tied_like(term, share))
            for stage, objective, share in zip(stages, objectives, shares, strict=True)
        ]
        return replace(plan, stages=stages)
