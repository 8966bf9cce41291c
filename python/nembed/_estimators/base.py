"""The fit that every iterative embedding shares."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from nembed._affinities import Affinities
from nembed._backend import BACKENDS
from nembed._estimators import keywords
from nembed._layout.history import History, Iteration
from nembed._layout.layout import Layout, Settings
from nembed._layout.levels import Level, coarsened, finest_level
from nembed._layout.stages import Stage, within_budget
from nembed._layout.start import spectral_start, standardized
from nembed._native import kernels
from nembed._neighbors.fast import FastSearch
from nembed._neighbors.general import Metric
from nembed._objectives.scene import Objective
from nembed._optimize.optimizers import OPTIMIZERS
from nembed._optimize.schedule import Schedule
from nembed._threads import using_threads
from nembed._types import Array, Floats, Seed
from nembed._validation import as_data, generator_for, one_of, real_number, whole_number
from nembed.nbody._accuracy import method_at

# The tolerance of the sums behind objective_, whatever the fit itself used.
_FINAL_ERROR = 3e-4
_MOST_COMPONENTS = 1024


@dataclass(frozen=True)
class Problem:
    """What an estimator plans its stages from."""

    size: int
    dimension: int
    # The mean attractive weight of a row over the mean repulsive weight of a pair: λ's unit.
    unit: float
    has_start: bool


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    # The stages are a recipe that wants a start of spread 1, wherever that came from.
    is_recipe: bool = False


class Embedding(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, metaclass=ABCMeta
):
    _kernel: ClassVar[str] = "gaussian"
    _usual_error: ClassVar[float]  # what accuracy="auto" aims for

    n_components: int
    perplexity: float | None
    n_neighbors: int | None
    bandwidth: float | None
    metric: Metric
    repulsion: Any
    method: str
    accuracy: str | float | Schedule
    optimizer: str
    step: str | float
    init: Any
    device: str
    max_iter: int | None
    tol: float
    n_jobs: int | None
    random_state: Seed
    verbose: int
    callback: Callable[[Iteration], object] | None

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's keywords unchanged, as scikit-learn asks."""
        self.__dict__.update({name: arguments[name] for name in self._get_param_names()})

    @abstractmethod
    def _plan(self, problem: Problem) -> Plan: ...

    @abstractmethod
    def _objective(self, repulsion: float) -> Objective: ...

    def _repulsive_weights(self, X: Any, size: int) -> Floats | None:
        return None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fits a map to X, of shape (n_points, n_features), or to an `Affinities`. Ignores y."""
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}.")
        history = History(self.callback, whole_number(int(self.verbose), "verbose"))
        data = X if isinstance(X, Affinities) else as_data(X, "X")
        size = (data.matrix if isinstance(data, Affinities) else data).shape[0]
        dimension = whole_number(self.n_components, "n_components", 1, _MOST_COMPONENTS)
        init = keywords.start_of(self.init, size, dimension)
        rng = generator_for(self.random_state)

        with using_threads(self.n_jobs):
            repulsive_weights = self._repulsive_weights(data, size)
            method = self._method(size, dimension, repulsive_weights is not None)
            settings = self._settings(method, dimension, repulsive_weights)
            # Planning once before the search finds a bad keyword while little time is lost.
            plan = self._budgeted_plan(Problem(size, dimension, 1, not isinstance(init, str)))
            if method == "exact":
                keywords.warn_of_cost(
                    size, dimension, sum(stage.iterations for stage in plan.stages)
                )

            affinities = data if isinstance(data, Affinities) else self._affinities(data)
            history.say(f"{affinities.matrix.nnz:,} weights between {size:,} points")
            mean_degree = kernels.sum(affinities.matrix.data) / size or 1
            unit = mean_degree / (
                1 if repulsive_weights is None else float(repulsive_weights.mean()) or 1
            )
            plan = self._budgeted_plan(Problem(size, dimension, unit, not isinstance(init, str)))
            levels = _levels(affinities, plan, merge_copies=repulsive_weights is None)
            start = _start(init, affinities, levels, plan, dimension, rng)
            layout = Layout(levels, start, settings(mean_degree), history, rng)
            last, stop_reason = layout.run(plan.stages)
            objective = self._objective(last.objective.repulsion)
            precise = method_at("exact" if method == "exact" else "grid", _FINAL_ERROR, dimension)
            value = layout.value(objective, precise)

        # Nothing is set before here, so a fit that fails leaves the model as it was.
        self._note_features(X, data)
        self.embedding_ = layout.embedding()
        self.affinities_ = affinities
        self.objective_ = value
        self.repulsion_ = objective.repulsion
        self.history_ = history.as_array()
        self.n_iter_ = len(self.history_)
        self.stop_reason_ = stop_reason
        history.say(f"stopped after {self.n_iter_} iterations: {stop_reason}")
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fits a map and returns it, of shape (n_points, n_components)."""
        return self.fit(X).embedding_.copy()

    def _method(self, size: int, dimension: int, has_pair_weights: bool) -> str:
        device = keywords.device_name(self.device)
        method = keywords.method_name(
            self.method, self._kernel, dimension, size, device, self.accuracy
        )
        if has_pair_weights and self.method not in ("auto", "exact"):
            raise ValueError(f"repulsive_weights needs method='exact', not {self.method!r}.")
        return "exact" if has_pair_weights else method

    def _settings(
        self, method: str, dimension: int, repulsive_weights: Floats | None
    ) -> Callable[[float], Settings]:
        optimizer = one_of(self.optimizer, "optimizer", ("auto", *OPTIMIZERS))
        return partial(
            Settings,
            BACKENDS[keywords.device_name(self.device)],
            partial(method_at, method, dimension=dimension),
            keywords.accuracy_of(self.accuracy, method, self._usual_error),
            keywords.fixed_step(self.step),
            None if optimizer == "auto" else optimizer,
            real_number(self.tol, "tol"),
            repulsive_weights=repulsive_weights,
        )

    def _budgeted_plan(self, problem: Problem) -> Plan:
        plan = self._plan(problem)
        max_iter = None if self.max_iter is None else whole_number(self.max_iter, "max_iter")
        if max_iter == 0:
            return Plan([Stage(plan.stages[-1].objective, 0, "gd")])
        return Plan(within_budget(plan.stages, max_iter), plan.is_recipe)

    def _affinities(self, data: Any) -> Affinities:
        return Affinities.from_data(
            data,
            perplexity=self.perplexity,
            n_neighbors=self.n_neighbors,
            bandwidth=self.bandwidth,
            metric=self.metric,
            n_jobs=self.n_jobs,
            # Not the layout's generator: a graph built apart from this seed gives the same map.
            random_state=self.random_state,
        )

    def _note_features(self, X: Any, data: Any) -> None:
        if isinstance(data, Affinities):
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.pop("n_features_in_", None)
        else:
            validate_data(self, X, skip_check_array=True)
            self.n_features_in_ = data.shape[1]

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _levels(affinities: Affinities, plan: Plan, merge_copies: bool) -> list[Level]:
    search = affinities._source.search
    originals = search.originals if merge_copies and isinstance(search, FastSearch) else None
    finest = finest_level(affinities.matrix, originals)
    return coarsened(finest) if plan.stages[0].most_mass > 1 else [finest]


def _start(
    init: str | Array,
    affinities: Affinities,
    levels: list[Level],
    plan: Plan,
    dimension: int,
    rng: np.random.Generator,
) -> Floats:
    """The points of the coarsest level."""
    scores = affinities._source.scores
    if not isinstance(init, str):
        points = standardized(init, dimension, rng) if plan.is_recipe else keywords.as_given(init)
    elif init == "pca" and scores is not None:
        points = standardized(scores, dimension, rng)
    elif init == "random":
        return rng.standard_normal((levels[-1].size, dimension), np.float32)
    else:
        return standardized(spectral_start(levels[-1], dimension, rng), dimension, rng)
    points = levels[0].centroids(points)
    for finer, level in pairwise(levels):
        points = level.centroids(points, finer.masses)
    return points
