"""L-BFGS whose initial matrix is a preconditioner."""

import numpy as np

from nembed._backends.interface import Backend
from nembed._optimize.preconditioners import Preconditioner
from nembed._optimize.problem import Evaluation
from nembed._utils.types import Array

# A longer memory finds no lower minima on these objectives, and every pair is read four times.
MEMORY = 5


class Lbfgs:
    """The two-loop recursion on inner products, so that each loop is two passes over memory."""

    is_scaled = True
    remembered: tuple[str, ...] = ("_steps", "_changes", "_products", "_scale")

    def __init__(self, backend: Backend, preconditioner: Preconditioner) -> None:
        self._backend = backend
        self._preconditioner = preconditioner
        self._steps: list[Array] = []
        self._changes: list[Array] = []
        self._products = np.empty((0, 0))  # steps[i] · changes[j], for i ≤ j
        self._scale = 1.0

    def propose(self, at: Evaluation) -> Array:
        backend, products = self._backend, self._products
        if not self._steps:
            return backend.combine([-1], [self._preconditioner.solve(at.gradient, at)])
        alphas = backend.dot_products(self._steps, [at.gradient])[:, 0]
        for i in reversed(range(len(alphas))):
            alphas[i] = (alphas[i] - products[i, i + 1 :] @ alphas[i + 1 :]) / products[i, i]
        rest = backend.combine([1, *-alphas], [at.gradient, *self._changes])
        solved = self._preconditioner.solve(rest, at)
        gains = self._scale * backend.dot_products(self._changes, [solved])[:, 0]
        for i in range(len(gains)):
            gains[i] = alphas[i] - (gains[i] + gains[:i] @ products[:i, i]) / products[i, i]
        return backend.combine([-self._scale, *-gains], [solved, *self._steps])

    def learn(self, before: Evaluation, after: Evaluation) -> None:
        backend = self._backend
        step = backend.combine([1, -1], [after.points, before.points])
        change = backend.combine([1, -1], [after.gradient, before.gradient])
        steps = [*self._steps, step][-MEMORY:]
        solved = self._preconditioner.solve(change, after)
        *column, size = backend.dot_products([*steps, solved], [change])[:, 0]
        if not (column[-1] > 0 and size > 0):
            return
        kept = len(steps) - 1
        products = np.zeros((kept + 1, kept + 1))
        dropped = len(self._steps) - kept
        products[:kept, :kept] = self._products[dropped:, dropped:]
        products[:, kept] = column
        self._steps, self._changes = steps, [*self._changes[dropped:], change]
        self._products, self._scale = products, column[-1] / size

    def forget(self) -> bool:
        had_memory = bool(self._steps)
        self._steps, self._changes, self._products = [], [], np.empty((0, 0))
        return had_memory
