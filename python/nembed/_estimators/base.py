"""The fit that every iterative embedding shares."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from scipy import sparse

from nembed._affinities.affinities import Affinities
from nembed._affinities.source import Source
from nembed._affinities.targets import Targets
from nembed._backends.interface import Backend, Kernel
from nembed._estimators import keywords
from nembed._estimators.job import Job
from nembed._estimators.model import Model
from nembed._estimators.plan import Plan, Problem
from nembed._estimators.supervision import Supervised
from nembed._io.models.checkpoint import Checkpoint
from nembed._io.models.digests import digest
from nembed._io.models.model_file import Fit
from nembed._layout.history import History, Iteration
from nembed._layout.layout import Layout
from nembed._layout.levels import Level, coarsened, finest_level
from nembed._layout.settings import Settings
from nembed._layout.stages import Stage, within_budget
from nembed._layout.start import standardized, starting_points
from nembed._objectives.elastic import LadderElastic
from nembed._objectives.objective import Objective
from nembed._objectives.point_data import PointData
from nembed._optimize.momentum import Pace
from nembed._optimize.optimizers import OPTIMIZERS
from nembed._optimize.schedule import Schedule
from nembed._utils import progress
from nembed._utils.files import PathLike
from nembed._utils.types import Array, Floats
from nembed._utils.validation import one_of, real_number, whole_number
from nembed.nbody._accuracy import method_at
from nembed.nbody._methods import METHODS, best_method, method_for_fit
from nembed.nbody._sampled import MANY_PARTNERS, PARTNERS_FOR_VALUE

# The tolerance of the sums behind objective_, whatever the fit itself used.
_FINAL_ERROR = 3e-4
# Enough for new rows to settle among the old, and too few for the old to wander.
_EXTENDING_ITERATIONS = 15
# A heavy tail goes on to widen the whole map, which does nothing for the new rows.
_EXTENDING_ITERATIONS_OF_LADDER = 10
_EXTENDING_PACE = Pace(first_rate=0.25)
# Of a fit's time, for the progress bar.
_GRAPH_SHARE = 0.5


class Embedding(Supervised):
    _methods: ClassVar[tuple[str, ...]] = METHODS
    _usual_error: ClassVar[float]  # what accuracy="auto" aims for

    repulsion: Any
    method: str
    accuracy: str | float | Schedule
    optimizer: str
    step: str | float
    init: Any
    max_iter: int | None
    tol: float
    callback: Callable[[Iteration], object] | None
    checkpoint: PathLike | None

    @abstractmethod
    def _plan(self, problem: Problem) -> Plan: ...

    def _kernel(self, dimension: int) -> Kernel:
        return "gaussian"

    def _charges(self, affinities: Affinities, backend: Backend) -> PointData | None:
        return None

    def _repulsive_weights(self, X: Any, size: int) -> Floats | None:
        return None

    def _fit(self, data: Any, job: Job) -> Fit:
        size, dimension = job.size, job.dimension
        init = self._start(size, dimension)
        repulsive_weights = self._repulsive_weights(data, size)
        history = History(self.callback, self.verbose)
        # Reading the keywords before the search finds a bad one while little time is lost.
        method, settings = self._settings(job, repulsive_weights)
        problem = Problem(size, dimension, 1, not isinstance(init, str), method)
        targets = self._targets(job)
        iterations = sum(stage.iterations for stage in self._budgeted_plan(problem).stages)
        if method == "exact":
            keywords.warn_of_cost(size, dimension, iterations)

        checkpoint = self._checkpoint(data, job, targets)
        share = 0 if isinstance(data, Affinities) else _GRAPH_SHARE
        with progress.part(None, 0, share):
            build = partial(self._affinities, data, job)
            if checkpoint is None or isinstance(data, Affinities):
                affinities = build()
            else:
                affinities = checkpoint.graph(build, self.metric, self._metric_options())
        if targets is not None:
            affinities = self._guided(affinities, targets)
        unit = job.backend.total_weight(affinities.matrix) / size
        if repulsive_weights is not None:
            unit /= float(repulsive_weights.mean()) or 1
        charges = self._charges(affinities, job.backend)
        plan = self._budgeted_plan(replace(problem, unit=unit, charges=charges))
        with progress.part("coarsening", share, 1):
            return self._lay_out(affinities, init, plan, job, method, settings, history, checkpoint)

    def _checkpoint(self, data: Any, job: Job, targets: Targets | None) -> Checkpoint | None:
        if self.checkpoint is None:
            return None
        if not isinstance(self.checkpoint, str | os.PathLike):
            raise ValueError(f"checkpoint must be a folder's name, not {self.checkpoint!r}.")
        identity = {"estimator": type(self).__name__, **self._fingerprint()}
        identity["y"] = targets and [digest(targets.values), digest(targets.is_known)]
        return Checkpoint(self.checkpoint, job.backend, data, identity)

    def _fit_near(self, affinities: Affinities, start: Floats, job: Job) -> Fit:
        unit = job.backend.total_weight(affinities.matrix) / job.size
        method, settings = self._settings(job, None)
        charges = self._charges(affinities, job.backend)
        problem = Problem(job.size, job.dimension, unit, False, method, charges)
        objective = self._plan(problem).stages[-1].objective
        # Under a quadratic attraction, a new group draws the whole map into another shape.
        takes_longer = settings.is_sampled or (job.makes_room and objective.shape.is_quadratic)
        iterations = _EXTENDING_ITERATIONS * (4 if takes_longer else 1)
        if isinstance(objective, LadderElastic) and not takes_longer:
            iterations = _EXTENDING_ITERATIONS_OF_LADDER
        plan = Plan([Stage(objective, iterations, "lbfgs", pace=_EXTENDING_PACE)])
        history = History(self.callback, self.verbose)
        return self._lay_out(affinities, start, plan, job, method, settings, history, None)

    def _map_of_part(self, weights: sparse.csr_array, job: Job) -> Floats:
        """A part of a graph has no distances to take densities from."""
        model = self._unfitted(densmap=False) if hasattr(self, "densmap") else self
        return Model._map_of_part(model, weights, job)

    def _lay_out(
        self,
        affinities: Affinities,
        init: str | Array,
        plan: Plan,
        job: Job,
        method: str,
        settings: Settings,
        history: History,
        checkpoint: Checkpoint | None,
    ) -> Fit:
        backend, dimension, rng = job.backend, job.dimension, job.generator()
        source = affinities._source
        originals = source.originals if settings.repulsive_weights is None else None
        finest = finest_level(backend, affinities.matrix, originals)
        levels = [finest]
        if plan.stages[0].most_mass > 1:
            levels = coarsened(backend, finest, plan.coarsest_points)
        if not isinstance(init, str):
            init = standardized(init, dimension, rng) if plan.is_recipe else keywords.as_given(init)
        start = starting_points(backend, init, source.scores, levels, dimension, rng)
        settings = replace(settings, total_weight=backend.total_weight(affinities.matrix))
        unit = settings.total_weight / job.size
        plan, start = self._tied(plan, start, levels, source, unit, job)
        layout = Layout(levels, start, settings, history, rng, checkpoint)
        last, reason = layout.run(plan.stages)

        final: Any = plan.stages[-1].objective
        objective = replace(final, repulsion=last.objective.repulsion)
        if method != "exact":
            method = best_method("value", objective.kernel, dimension, finest.size)
        accuracy = PARTNERS_FOR_VALUE if method == "sampled" else _FINAL_ERROR
        precise = method_at(method, accuracy, dimension, objective.kernel)
        records = history.as_array()
        attributes = {
            "objective_": layout.value(objective, precise),
            "repulsion_": objective.repulsion,
            "history_": records,
            "n_iter_": len(records),
            "stop_reason_": reason,
        }
        attributes |= self._more_attributes(
            affinities, backend, attributes, partial(layout.value, method=precise)
        )
        return Fit(layout.embedding(), affinities, objective, attributes)

    def _tied(
        self, plan: Plan, start: Floats, levels: list[Level], source: Source, unit: float, job: Job
    ) -> tuple[Plan, Floats]:
        """The plan and the start, once they follow a layout of the large distances."""
        return plan, start

    def _more_attributes(
        self,
        affinities: Affinities,
        backend: Backend,
        attributes: dict[str, Any],
        value_of: Callable[[Objective], float],
    ) -> dict[str, Any]:
        return {}

    def _settings(self, job: Job, repulsive_weights: Floats | None) -> tuple[str, Settings]:
        optimizer = self._optimizer()
        method = method_for_fit(
            self.method,
            self._kernel(job.dimension),
            job.dimension,
            job.size,
            not keywords.is_auto(self.accuracy),
            optimizer in OPTIMIZERS,
            self._methods,
        )
        if repulsive_weights is not None:
            if self.method not in ("auto", "exact"):
                raise ValueError(f"repulsive_weights needs method='exact', not {self.method!r}.")
            method = "exact"
        return method, Settings(
            backend=job.backend,
            method_at=lambda accuracy, kernel, draw: method_at(
                method, accuracy, job.dimension, kernel, draw
            ),
            accuracy=keywords.accuracy_of(
                self._accuracy(method, job.dimension), method, self._usual_error
            ),
            step=keywords.fixed_step(self.step),
            optimizer=None if optimizer == "auto" else optimizer,
            tol=real_number(self.tol, "tol"),
            least_gradient=self._least_gradient(),
            rows=job.size,
            total_weight=job.size,
            repulsive_weights=repulsive_weights,
            is_sampled=method == "sampled",
        )

    def _start(self, size: int, dimension: int) -> str | Array:
        return keywords.start_of(self.init, size, dimension)

    def _metric_options(self) -> dict[str, Any] | None:
        return self.metric_params

    def _optimizer(self) -> str:
        return one_of(self.optimizer, "optimizer", ("auto", *OPTIMIZERS, "momentum"))

    def _accuracy(self, method: str, dimension: int) -> Any:
        # A tolerance says nothing about a sample.
        is_tolerance = self.method == "auto" and keywords.is_tolerance(self.accuracy)
        is_default = method == "sampled" and (is_tolerance or keywords.is_auto(self.accuracy))
        return self._partners(dimension) if is_default else self.accuracy

    def _partners(self, dimension: int) -> int:
        return MANY_PARTNERS

    def _least_gradient(self) -> float:
        return 0.0

    def _budgeted_plan(self, problem: Problem) -> Plan:
        plan = self._plan(problem)
        max_iter = None if self.max_iter is None else whole_number(self.max_iter, "max_iter")
        if max_iter == 0:
            return Plan([Stage(plan.stages[-1].objective, 0, "gd")])
        return replace(plan, stages=within_budget(plan.stages, max_iter))
