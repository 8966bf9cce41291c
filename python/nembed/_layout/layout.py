"""Runs stages on a hierarchy of graphs."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from nembed import _progress as progress
from nembed._backend import dot, reusing_memory
from nembed._layout.draft import Draft
from nembed._layout.history import History, Record
from nembed._layout.levels import Level
from nembed._layout.settings import Settings
from nembed._layout.stages import Stage
from nembed._objectives.scene import Objective, Scene
from nembed._optimize.minimize import Descent, Step
from nembed._optimize.optimizers import OPTIMIZERS
from nembed._optimize.problem import Function
from nembed._optimize.steps import FixedStep, LineSearch
from nembed._types import Floats
from nembed.nbody._method import Method


class Keeper(Protocol):
    """Keeps the state of a layout, so that another process can go on from it."""

    def kept(self) -> dict[str, Any] | None: ...

    def offer(self, state: Callable[[], dict[str, Any]], is_milestone: bool) -> None: ...


class Layout:
    def __init__(
        self,
        levels: Sequence[Level],
        start: Floats,
        settings: Settings,
        history: History,
        rng: np.random.Generator,
        keeper: Keeper | None = None,
    ) -> None:
        self._levels = levels
        self._settings = settings
        self._history = history
        self._keeper = keeper
        self._seed = int(rng.integers(2**63))
        self._draft = Draft.of(levels, settings, start)
        self._is_watched = bool(settings.backend.team.total(int(history.callback is not None)))

    def run(self, stages: Sequence[Stage]) -> tuple[Stage, str]:
        """Returns the last stage that ran and why it stopped. Stages pass on unused iterations."""
        first, spare, kept = self._resume()
        work = np.cumsum([0, *(self._work(stage) for stage in stages)])
        for index, stage in list(enumerate(stages))[first:]:
            name = f"layout, stage {index + 1} of {len(stages)}"
            with progress.part(name, work[index] / work[-1], work[index + 1] / work[-1]):
                if kept is None:
                    self._prepare(index, stage, smooth=stage is not stages[-1])
                descent = self._descent(stage)
                if kept is not None:
                    descent.restore(kept)
                    self._draft.points, kept = descent.points, None
                state = partial(self._state, index, spare, descent)
                reason = self._descend(descent, stage.objective, stage.iterations + spare, state)
            spare += stage.iterations - descent.iterations
            if reason == "callback":
                break
        return stage, reason

    def embedding(self) -> Floats:
        return self._draft.embedding()()

    def value(self, objective: Objective, method: Method) -> float:
        """Of the whole map, on the finest graph."""
        while len(self._draft.levels) > 1:
            self._draft = self._draft.refined(None)
        scene = Scene(self._draft.graph, self._draft.bodies, method)
        return objective.energy(scene, self._draft.points).value / self._unit(objective)

    def _unit(self, objective: Objective) -> float:
        return self._settings.total_weight if objective.times_total_weight else 1.0

    def _depth_of(self, stage: Stage) -> int:
        fine_enough = [level.masses.mean() <= stage.most_mass for level in self._levels[1:]]
        return int(sum(fine_enough))

    def _work(self, stage: Stage) -> int:
        return 1 + stage.iterations * self._levels[self._depth_of(stage)].size

    def _prepare(self, index: int, stage: Stage, smooth: bool) -> None:
        if stage.growth != 1:
            self._draft.points = self._settings.backend.combine(
                [stage.growth], [self._draft.points]
            )
        if stage.shakes:
            self._draft.shake(np.random.default_rng([self._seed, 0, index]))
        while len(self._draft.levels) - 1 > self._depth_of(stage):
            rng = np.random.default_rng([self._seed, len(self._draft.levels)])
            self._draft = self._draft.refined(rng, smooth)

    def _descent(self, stage: Stage) -> Descent:
        settings, draft = self._settings, self._draft

        def function_at(accuracy: float) -> Function:
            method = settings.method_at(accuracy, stage.objective.kernel)
            return partial(Scene(draft.graph, draft.bodies, method).evaluate, stage.objective)

        direction = OPTIMIZERS[settings.optimizer or stage.optimizer](draft.graph)
        backend, step = draft.backend, settings.step
        rule = LineSearch(backend) if step is None else FixedStep(backend, step)
        return Descent(function_at, draft.points, direction, rule, settings.accuracy, settings.tol)

    @reusing_memory()
    def _descend(
        self,
        descent: Descent,
        objective: Objective,
        max_iter: int,
        state: Callable[[], dict[str, Any]],
    ) -> str:
        for step in descent.steps(max_iter):
            self._draft.points = descent.points
            if reason := self._observe(objective, step):
                return reason
            progress.reach(descent.iterations / max_iter)
            if self._keeper is not None:
                self._keeper.offer(state, is_milestone=descent.iterations == 1)
        return descent.reason or "max_iter"

    def _observe(self, objective: Objective, step: Step) -> str | None:
        backend, unit, at = self._settings.backend, self._unit(objective), step.end
        norm = math.sqrt(dot(self._draft.backend, at.gradient, at.gradient)) / unit
        seconds = time.perf_counter() - self._history.started
        size = self._draft.graph.size
        record = Record(
            at.value / unit, norm, step.accuracy, step.length, seconds, objective.repulsion, size
        )
        stops = self._history.add(record, self._draft.embedding(self._is_watched))
        if self._is_watched and backend.team.total(int(stops)):
            return "callback"
        return "converged" if norm < self._settings.least_gradient else None

    def _state(self, stage: int, spare: int, descent: Descent) -> dict[str, Any]:
        return {
            "stage": stage,
            "spare": spare,
            "seed": self._seed,
            "levels": len(self._draft.levels),
            "order": self._draft.graph.order,
            "history": np.array(self._history.records, np.float64),
            "descent": descent.state(),
        }

    def _resume(self) -> tuple[int, int, Any]:
        """The stage to begin with, the iterations passed on to it, and its descent's state."""
        state = None if self._keeper is None else self._keeper.kept()
        if state is None:
            return 0, 0, None
        self._seed = state["seed"]
        self._history.resume([Record(*row) for row in state["history"].tolist()])
        levels = self._levels[: state["levels"]]
        self._draft = Draft(levels, self._settings, state["order"], self._draft.points)
        return state["stage"], state["spare"], state["descent"]
