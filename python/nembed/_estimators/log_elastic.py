"""The default embedding and its recipe."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nembed._affinities.affinities import Affinities
from nembed._affinities.neighbors.search import Metric
from nembed._backends.interface import Backend
from nembed._estimators import keywords
from nembed._estimators.base import Embedding
from nembed._estimators.density import density_charges, density_weight
from nembed._estimators.plan import Plan, Problem
from nembed._estimators.recipe import Recipe
from nembed._estimators.sampled_recipe import SampledRecipe
from nembed._estimators.shared_doc import with_shared_doc
from nembed._io.models.loading import ESTIMATORS
from nembed._layout.history import Iteration
from nembed._layout.stages import Stage
from nembed._objectives.elastic import CauchyElastic, LogElastic
from nembed._objectives.objective import Objective
from nembed._objectives.point_data import PointData
from nembed._optimize.schedule import Schedule
from nembed._utils.files import PathLike
from nembed._utils.types import Seed
from nembed._utils.validation import real_number
from nembed.nbody._methods import FIT_METHODS
from nembed.nbody._sampled import FEW_PARTNERS


@ESTIMATORS.add("LogElasticEmbedding")
@with_shared_doc
class LogElasticEmbedding(Embedding):
    """Minimises Σ w log(1 + d²) + λ Σ [exp(−d²) + exp(−d²/s²) / sᴰ] over all ordered pairs.

    d is the distance in the map, D its dimension and s the halo's width. The defaults need no
    tuning from a hundred points to millions.

    Above 3 dimensions that repulsion would fill space evenly. There, unless `repulsion` or `halo`
    is given, it is λ Σ 1 / (1 + d²), under which clusters stand apart.

    Parameters
    ----------
    repulsion : "auto", float or sequence of float
        The final λ; "auto" is 0.05 for weights that sum to 1 a row. The fit settles the large
        shapes first and then raises λ in stages. A sequence is followed as it stands, and so is a
        number when `init` is an array.
    halo : "auto", float or None
        The width s of a second, faint repulsion that opens gaps between clusters. "auto" is 8, or
        √n_points / 40 if that is more. None or 0 leaves it out.
    densmap : bool, default False
        Keeps sparse regions of the data wide and dense ones small.
    dens_lambda : float, default 2
        How strongly `densmap` does so.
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
    _methods = FIT_METHODS
    _recipe = Recipe()
    _sampled_recipe = SampledRecipe()
    densmap: bool
    dens_lambda: float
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
        target_weight: float = 0.0,
        repulsion: str | float | Sequence[float] = "auto",
        halo: str | float | None = "auto",
        densmap: bool = False,
        dens_lambda: float = 2.0,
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

    def _kernel(self, dimension: int) -> str:
        is_free = all(map(keywords.is_auto, (self.repulsion, self.halo)))
        return "cauchy" if dimension > 3 and is_free else "gaussian"

    def _partners(self, dimension: int) -> int:
        return FEW_PARTNERS if self._kernel(dimension) == "cauchy" else super()._partners(dimension)

    def _charges(self, affinities: Affinities, backend: Backend) -> PointData | None:
        if not (weight := density_weight(self.densmap, self.dens_lambda)):
            return None
        return PointData(density_charges(affinities._source, weight, self._recipe.density_slope))

    def _objective(self, repulsion: float, problem: Problem) -> Objective:
        halo = self._recipe.halo(problem.size) if keywords.is_auto(self.halo) else self.halo
        width = real_number(halo, "halo, unless 'auto' or None,", 1, most=1e4) if halo else None
        return LogElastic(repulsion, width, charges=problem.charges)

    def _plan(self, problem: Problem) -> Plan:
        density_weight(self.densmap, self.dens_lambda)
        if self._kernel(problem.dimension) == "cauchy":
            heavy = self._recipe.heavy_tailed_repulsion * problem.unit / problem.size
            return self._sampled_recipe.plan(
                lambda share: CauchyElastic(share * heavy, problem.charges), problem
            )
        auto = self._recipe.final_repulsion * problem.unit
        objective_at = partial(self._objective, problem=problem)
        if final := keywords.end_of_ramp(self.repulsion, auto, problem.has_start):
            return Plan(self._recipe.stages(objective_at, final, problem), is_recipe=True)
        iterations = self._recipe.plain_iterations
        values = keywords.in_turn(self.repulsion, auto)
        return Plan([Stage(objective_at(value), iterations, "lbfgs") for value in values])
