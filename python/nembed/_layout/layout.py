"""Runs stages on a hierarchy of graphs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nembed._backend import Backend, dot
from nembed._graph import Graph
from nembed._layout.history import History, Record
from nembed._layout.levels import Level
from nembed._layout.stages import Stage
from nembed._objectives.scene import Bodies, Objective, Scene
from nembed._optimize.minimize import Result, minimize
from nembed._optimize.optimizers import OPTIMIZERS
from nembed._optimize.problem import Evaluation, Function
from nembed._optimize.schedule import Accuracy
from nembed._optimize.steps import FixedStep, LineSearch
from nembed._types import Array, Floats, Ids
from nembed.nbody._method import Method

# Over each row's mean weight. Much less lets loosely tied points jump about; more slows all.
_LEAST_STIFFNESS = 0.1
# A group's members start this far apart, then move halfway to their neighbours' mean this often,
# which frees those that the group had dragged into the wrong cluster.
_SCATTER = 0.1
_SMOOTHING_PASSES = 2
# Smaller maps fit in the cache in any order.
_LEAST_POINTS_TO_ORDER = 2000


@dataclass(frozen=True)
class Settings:
    backend: Backend
    method_at: Callable[[float, str], Method]  # at an accuracy, for a kernel
    accuracy: Accuracy
    step: float | None  # None for a line search
    optimizer: str | None  # None leaves it to each stage
    tol: float
    least_gradient: float
    rows: int
    total_weight: float
    repulsive_weights: Array | None = None


class Layout:
    """A map in the making: `points` belong to levels[depth], in the order of its graph."""

    _depth: int
    _points: Floats
    _graph: Graph
    _bodies: Bodies

    def __init__(
        self,
        levels: Sequence[Level],
        start: Floats,
        settings: Settings,
        history: History,
        rng: np.random.Generator,
    ) -> None:
        self._levels = levels
        self._settings = settings
        self._history = history
        self._rng = rng
        self._enter(len(levels) - 1, start)

    def run(self, stages: Sequence[Stage]) -> tuple[Stage, str]:
        """Returns the last stage that ran and why it stopped. Stages pass on unused iterations."""
        spare = 0
        for stage in stages:
            result = self._run_stage(stage, stage.iterations + spare, stage is stages[-1])
            spare += stage.iterations - result.iterations
            if result.reason == "callback":
                break
        return stage, result.reason

    def embedding(self) -> Floats:
        return _in_rows(self._levels[: self._depth + 1], self._graph.order, self._points)

    def value(self, objective: Objective, method: Method) -> float:
        """Of the whole map, on the finest graph."""
        while self._depth > 0:
            self._enter(self._depth - 1, self._levels[self._depth].expanded(self._unordered()))
        scene = Scene(self._graph, self._bodies, method)
        return objective.energy(scene, self._points).value / self._unit(objective)

    def _unit(self, objective: Objective) -> float:
        return self._settings.total_weight if objective.times_total_weight else 1.0

    def _run_stage(self, stage: Stage, max_iter: int, is_last: bool) -> Result:
        settings = self._settings
        if stage.growth != 1:
            self._points = settings.backend.combine([stage.growth], [self._points])
        while self._depth > 0 and self._levels[self._depth].masses.mean() > stage.most_mass:
            self._refine(smooth=not is_last)

        def function_at(accuracy: float) -> Function:
            scene = Scene(
                self._graph, self._bodies, settings.method_at(accuracy, stage.objective.kernel)
            )
            return partial(scene.evaluate, stage.objective)

        result = minimize(
            function_at,
            self._points,
            OPTIMIZERS[settings.optimizer or stage.optimizer](self._graph),
            LineSearch(settings.backend)
            if settings.step is None
            else FixedStep(settings.backend, settings.step),
            settings.accuracy,
            max_iter,
            settings.tol,
            partial(self._observe, stage.objective),
        )
        self._points = result.points
        return result

    def _observe(
        self, objective: Objective, at: Evaluation, accuracy: float, step: float
    ) -> str | None:
        unit = self._unit(objective)
        norm = math.sqrt(dot(self._settings.backend, at.gradient, at.gradient)) / unit
        seconds = time.perf_counter() - self._history.started
        record = Record(
            at.value / unit, norm, accuracy, step, seconds, objective.repulsion, len(at.points)
        )
        levels = self._levels[: self._depth + 1]
        if self._history.add(record, partial(_in_rows, levels, self._graph.order, at.points)):
            return "callback"
        return "converged" if norm < self._settings.least_gradient else None

    def _refine(self, smooth: bool) -> None:
        points = self._levels[self._depth].expanded(self._unordered())
        points += _SCATTER * self._rng.standard_normal(points.shape, np.float32)
        self._enter(self._depth - 1, points)
        backend = self._settings.backend
        for _ in range(_SMOOTHING_PASSES if smooth else 0):
            _, gradient, stiffness = self._graph.attraction.evaluate(self._points, False)
            stiffness = backend.combine([1, 1], [stiffness, self._bodies.least_stiffness])
            self._points = backend.combine(
                [1, -0.5], [self._points, backend.divide_rows(gradient, stiffness)]
            )

    def _enter(self, depth: int, points: Floats) -> None:
        level, settings = self._levels[depth], self._settings
        order = np.arange(level.size, dtype=np.int32)
        if level.size >= _LEAST_POINTS_TO_ORDER and settings.repulsive_weights is None:
            order = settings.backend.spatial_order(np.ascontiguousarray(points[:, :3]))
        masses = level.masses[order]
        plain = masses.max() == 1
        self._depth = depth
        self._points = np.take(points, order, axis=0)
        self._graph = Graph(settings.backend, level.matrix, order)
        self._bodies = Bodies(
            settings.rows,
            settings.total_weight,
            None if plain else masses,
            None if plain else 1 / masses,
            np.float32(_LEAST_STIFFNESS * settings.total_weight / settings.rows) * masses,
            settings.repulsive_weights,
        )

    def _unordered(self) -> Floats:
        return _in_rows([], self._graph.order, self._points)


def _in_rows(levels: Sequence[Level], order: Ids, ordered: Floats) -> Floats:
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=order.dtype)
    points = np.take(ordered, places, axis=0)
    for level in reversed(levels):
        points = level.expanded(points)
    return points
