"""The default embedding and its recipe."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nembed._estimators import keywords
from nembed._estimators.base import Embedding, Plan, Problem
from nembed._estimators.elastic import settling_stage
from nembed._estimators.shared_doc import with_shared_doc
from nembed._files import PathLike
from nembed._layout.history import Iteration
from nembed._layout.stages import Stage
from nembed._neighbors.general import Metric
from nembed._objectives.elastic import LogElastic
from nembed._optimize.schedule import Schedule
from nembed._types import Seed
from nembed._validation import real_number

# Much less leaves the points in clumps; more keeps no further neighbours and spreads the map.
_FINAL_REPULSION = 0.05
# Gaps between clusters are about as wide as the halo, so on a large map it grows with the map.
_LEAST_HALO = 8.0
_HALO_PER_ROOT = 1 / 40
# The ramp starts at this over the number of points, and each stage multiplies λ by about this.
_FIRST_REPULSION = 10.0
_RATIO = 3.0
# A map's volume grows nearly as λ does. Scaling it by this power of the ratio saves the optimiser
# the trip; less squeezes clusters together, more leaves stray points between them.
_VOLUME_EXPONENT = 0.78
# From this λ times the number of points on, a map is too wide to expand by itself in one stage,
# and takes this power.
_WIDE_MAP, _WIDE_EXPONENT = 3000, 1.1
# Rows may move as one group while their number times λ is below this.
_GROUP_REPULSION = 0.015
# On more points than this the limit falls in proportion: rows that part late are left astray, since
# they must then cross a wide map.
_MANY_POINTS = 80_000
# The settling stage's iterations, by the number of points. On a few thousand groups, more forget
# the principal axes and with them the large distances; fewer leave clusters split.
_SETTLING_ITERATIONS = {6000: 30, 20_000: 15, 100_000: 15, 1_000_000: 40}
_RAMP_ITERATIONS = 25
# Those of a stage on (nearly) all points, and of the last: the more points, the less a move shows.
_FINE_ITERATIONS = {10_000: _RAMP_ITERATIONS, 100_000: 18, 1_000_000: 7}
_LAST_ITERATIONS = {10_000: 50, 100_000: 39, 1_000_000: 24}
_FINE_MASS = 6
# For a λ that no ramp leads to.
_PLAIN_ITERATIONS = 200


@with_shared_doc
class LogElasticEmbedding(Embedding):
    """Minimises Σ w log(1 + d²) + λ Σ [exp(−d²) + exp(−d²/s²) / sᴰ] over all ordered pairs.

    d is the distance in the map, D its dimension and s the halo's width. The defaults need no
    tuning from a hundred points to millions.

    Parameters
    ----------
    repulsion : "auto", float or sequence of float
        The final λ; "auto" is 0.05 for weights that sum to 1 a row. The fit settles the large
        shapes first and then raises λ in stages. A sequence is followed as it stands, and so is a
        number when `init` is an array.
    halo : "auto", float or None
        The width s of a second, faint repulsion that opens gaps between clusters. "auto" is 8, or
        √n_points / 40 if that is more. None or 0 leaves it out.
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 5))
    >>> LogElasticEmbedding(random_state=0).fit_transform(X).shape
    (300, 2)
    """

    # The gradient is that of the interpolated objective, so a coarse grid optimises well.
    _usual_error = 0.02
    halo: str | float | None

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float | None = None,
        n_neighbors: int | None = None,
        bandwidth: float | None = None,
        metric: Metric = "euclidean",
        repulsion: str | float | Sequence[float] = "auto",
        halo: str | float | None = "auto",
        method: str = "auto",
        accuracy: str | float | Schedule = "auto",
        optimizer: str = "auto",
        step: str | float = "line_search",
        init: Any = "pca",
        device: str = "auto",
        max_iter: int | None = None,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        callback: Callable[[Iteration], object] | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self._store(locals())

    def _objective(self, repulsion: float, size: int) -> LogElastic:
        if keywords.is_auto(self.halo):
            return LogElastic(repulsion, max(_LEAST_HALO, _HALO_PER_ROOT * math.sqrt(size)))
        halo = (
            real_number(self.halo, "halo, unless 'auto' or None,", 1, most=1e4)
            if self.halo
            else None
        )
        return LogElastic(repulsion, halo)

    def _plan(self, problem: Problem) -> Plan:
        auto = _FINAL_REPULSION * problem.unit
        if final := keywords.end_of_ramp(self.repulsion, auto, problem.has_start):
            return Plan(self._ramp_to(final, problem), is_recipe=True)
        values = keywords.in_turn(self.repulsion, auto)
        return Plan(
            [
                Stage(self._objective(value, problem.size), _PLAIN_ITERATIONS, "lbfgs")
                for value in values
            ]
        )

    def _ramp_to(self, final: float, problem: Problem) -> list[Stage]:
        def most_mass(repulsion: float) -> float:
            return _GROUP_REPULSION * min(1, _MANY_POINTS / problem.size) * problem.unit / repulsion

        def by_size(iterations: dict[int, int]) -> int:
            sizes, counts = zip(*iterations.items(), strict=True)
            return round(float(np.interp(math.log(problem.size), np.log(sizes), counts)))

        first = min(_FIRST_REPULSION * problem.unit / problem.size, final / _RATIO)
        settling = settling_stage(problem)
        stages = [
            replace(
                settling,
                iterations=by_size(_SETTLING_ITERATIONS),
                most_mass=most_mass(first),
            )
        ]
        steps = round(math.log(final / first, _RATIO))
        values = np.geomspace(first, final, steps + 1)
        sizes = np.log(values * problem.size / problem.unit / _WIDE_MAP)
        volumes = np.where(sizes < 0, _VOLUME_EXPONENT, _WIDE_EXPONENT) * sizes
        growths = np.exp(np.diff(volumes, prepend=volumes[0]) / problem.dimension)
        for value, growth in zip(values.tolist(), growths.tolist(), strict=True):
            stages.append(
                Stage(
                    self._objective(value, problem.size),
                    _RAMP_ITERATIONS
                    if most_mass(value) > _FINE_MASS
                    else by_size(_FINE_ITERATIONS),
                    "lbfgs",
                    growth,
                    most_mass(value),
                    shakes=len(stages) == 1,
                )
            )
        return [
            *stages[:-1],
            replace(stages[-1], iterations=by_size(_LAST_ITERATIONS), most_mass=1),
        ]
