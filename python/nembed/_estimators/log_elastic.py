"""The default embedding and its recipe."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nembed._affinities.neighbors.search import Metric
from nembed._estimators import keywords
from nembed._estimators.base import Embedding, Plan, Problem
from nembed._estimators.recipe import Recipe
from nembed._estimators.shared_doc import with_shared_doc
from nembed._io.models.loading import ESTIMATORS
from nembed._layout.history import Iteration
from nembed._layout.stages import Stage
from nembed._objectives.elastic import LogElastic
from nembed._optimize.schedule import Schedule
from nembed._utils.files import PathLike
from nembed._utils.types import Seed
from nembed._utils.validation import real_number


@ESTIMATORS.add("LogElasticEmbedding")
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
    _recipe = Recipe()
    halo: str | float | None

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float | None = None,
        n_neighbors: int | None = None,
        bandwidth: float | None = None,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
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
            return LogElastic(repulsion, self._recipe.halo(size))
        halo = (
            real_number(self.halo, "halo, unless 'auto' or None,", 1, most=1e4)
            if self.halo
            else None
        )
        return LogElastic(repulsion, halo)

    def _plan(self, problem: Problem) -> Plan:
        auto = self._recipe.final_repulsion * problem.unit
        if final := keywords.end_of_ramp(self.repulsion, auto, problem.has_start):
            objective_at = partial(self._objective, size=problem.size)
            return Plan(self._recipe.stages(objective_at, final, problem), is_recipe=True)
        values = keywords.in_turn(self.repulsion, auto)
        return Plan(
            [
                Stage(self._objective(value, problem.size), self._recipe.plain_iterations, "lbfgs")
                for value in values
            ]
        )
