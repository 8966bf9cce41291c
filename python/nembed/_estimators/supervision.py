"""The estimators whose graph the y of `fit` can guide."""

from typing import Any, Self

from nembed._affinities.affinities import Affinities
from nembed._affinities.targets import Targets, guided_graph
from nembed._backends.interface import Backend
from nembed._estimators.job import Job
from nembed._estimators.model import Model
from nembed._io.models.model_file import Fit
from nembed._utils.types import Seed
from nembed._utils.validation import real_number


class Supervised(Model):
    target_weight: float

    def extend(self, X: Any) -> Self:
        """A new model of the training rows and then X, with the old points near where they were."""
        if getattr(self, "_extras", {}).get("is_supervised"):
            raise ValueError("A fit that y guided cannot take more rows. Fit all rows anew.")
        return super().extend(X)

    def _fitted(self, X: Any, data: Any, backend: Backend, seed: Seed, y: Any = None) -> Fit:
        """A y that has no weight is not even read, so a pipeline can pass anything."""
        if not self._reads_targets() or y is None:
            return super()._fitted(X, data, backend, seed)
        fit = super()._fitted(X, data, backend, seed, y)
        fit.attributes["_extras"] = fit.attributes.get("_extras", {}) | {"is_supervised": True}
        return fit

    def _reads_targets(self) -> bool:
        return real_number(self.target_weight, "target_weight", most=1) > 0

    def _targets(self, job: Job) -> Targets | None:
        metric = getattr(self, "target_metric", "categorical")
        return None if job.targets is None else Targets.of(job.targets, job.size, metric)

    def _guided(
        self, affinities: Affinities, targets: Targets, is_conditional: bool = False
    ) -> Affinities:
        matrix = guided_graph(affinities.matrix, targets, self.target_weight, is_conditional)
        return Affinities._of(matrix, affinities._source)
