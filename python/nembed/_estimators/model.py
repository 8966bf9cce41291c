"""What every fitted map can do."""

from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nembed._affinities import Affinities
from nembed._files import PathLike
from nembed._graph import total_weight
from nembed._neighbors.general import Metric
from nembed._new_points.frozen import FrozenMap
from nembed._new_points.novelty import novelty
from nembed._new_points.projection import project
from nembed._new_points.reconstruction import reconstruct
from nembed._storage.model_file import Fit, write_model
from nembed._threads import using_threads
from nembed._types import Array, Doubles, Floats, Seed
from nembed._validation import (
    as_data,
    as_matrix,
    generator_for,
    require_finite,
    require_not_negative,
    whole_number,
)
from nembed._weighting import Weighting

_MOST_COMPONENTS = 1024
_FARTHEST_PLACE = 1e30


class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, metaclass=ABCMeta):
    n_components: int
    perplexity: float | None
    n_neighbors: int | None
    bandwidth: float | None
    metric: Metric
    n_jobs: int | None
    random_state: Seed

    @abstractmethod
    def _fit(self, data: Any, size: int, dimension: int) -> Fit: ...

    @abstractmethod
    def _fit_near(self, data: Any, start: Floats) -> Fit:
        """A fit that stays close to `start`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fits a map to X, of shape (n_points, n_features), or to an `Affinities`. Ignores y.

        The model keeps X for placing new points, without a copy where it can. So leave X unchanged.
        """
        data = X if isinstance(X, Affinities) else as_data(X, "X")
        size = (data.matrix if isinstance(data, Affinities) else data).shape[0]
        dimension = whole_number(self.n_components, "n_components", 1, _MOST_COMPONENTS)
        notes = BaseEstimator()
        if not isinstance(X, Affinities):
            validate_data(notes, X, skip_check_array=True)
        with using_threads(self.n_jobs):
            fit = self._fit(data, size, dimension)
        # Nothing is set before here, so a fit that fails leaves the model as it was.
        self._adopt(_with_names_of(notes, fit))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fits a map and returns it, of shape (n_points, n_components)."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Floats:
        """Places new rows on the map, which stays as it is.

        Each row lands at a minimum of its own energy, whatever else is in the batch; a training
        row lands on its fitted place. After a fit to precomputed distances or neighbours, X holds
        the distances to the training rows, dense or sparse.
        """
        data = self._new_rows(X, "transform")
        with using_threads(self.n_jobs):
            return project(self._frozen, data)

    def inverse_transform(self, Z: Any) -> Array:
        """The data that places on the map stand for, of shape (n_places, n_features).

        Under the cosine and correlation metrics, that is made from rows of unit length.
        """
        check_is_fitted(self)
        Z = as_matrix(Z, "Z")
        require_finite(Z, "Z")
        if Z.shape[1] != self._n_features_out:
            raise ValueError(f"Z has {Z.shape[1]} columns, but the map has {self._n_features_out}.")
        with using_threads(self.n_jobs):
            return reconstruct(
                self._frozen, np.clip(Z.astype(np.float64), -_FARTHEST_PLACE, _FARTHEST_PLACE)
            )

    def novelty(self, X: Any) -> Doubles:
        """How unlike the training data each row is: about 1 for a usual row, more for a stranger.

        `transform` puts every row beside its nearest neighbours, however far those are. This is
        the mean distance to the 5 nearest training rows, over those rows' own.
        """
        data = self._new_rows(X, "novelty")
        with using_threads(self.n_jobs):
            return novelty(self._frozen, data)

    def extend(self, X: Any) -> Self:
        """A new model of the training rows and then X, with the old points near where they were."""
        data = self._new_rows(X, "extend")
        search = self._frozen.source.require_data("extend")
        old = search.data(slice(None))
        if sparse.issparse(old):
            rows = sparse.vstack([old, sparse.csr_array(data)], format="csr")
        else:
            new = data.toarray() if sparse.issparse(data) else data
            rows = np.concatenate([old, new], dtype=np.float32 if old.dtype == np.float32 else None)
        extended: Self = clone(self).set_params(metric=search.metric)
        if not isinstance(getattr(self, "init", ""), str):
            extended.set_params(init="pca")
        with using_threads(self.n_jobs):
            start = np.vstack([self.embedding_, project(self._frozen, data)])
            weighting = self._frozen.source.require_weighting("extend")
            fit = extended._fit_near(extended._search(rows, weighting), start)
        extended._adopt(_with_names_of(self, fit))
        return extended

    def save(self, path: PathLike) -> None:
        """Writes the model, training rows included, for `nembed.load`.

        A callback and a random generator are not kept. If writing fails, an old file stays whole.
        """
        check_is_fitted(self)
        keywords = self.get_params(deep=False)
        keywords.pop("callback", None)
        if not isinstance(self.random_state, int | np.integer):
            keywords["random_state"] = None
        fit = Fit(self.embedding_, self.affinities_, self._frozen.objective, self.__dict__)
        ours: Any = next(
            kind for kind in type(self).__mro__ if kind.__module__.startswith("nembed.")
        )
        write_model(
            path,
            ours.__name__,
            {name: keywords[name] for name in ours._get_param_names() if name in keywords},
            fit,
        )

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's keywords unchanged, as scikit-learn asks."""
        self.__dict__.update(
            {name: value for name, value in arguments.items() if value is not self}
        )

    def _adopt(self, fit: Fit) -> None:
        source = fit.affinities._source
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fit.attributes)
        self.embedding_ = fit.embedding
        self.affinities_ = fit.affinities
        self.n_features_in_ = (
            len(fit.embedding) if source.search is None else source.search.rows.shape[1]
        )
        self._frozen = FrozenMap(
            fit.embedding, source, fit.objective, total_weight(fit.affinities.matrix)
        )

    def _affinities(self, data: Any) -> Affinities:
        if isinstance(data, Affinities):
            return data
        return self._search(data, self._weighting(data.shape[0] - 1))

    def _weighting(self, available: int) -> Weighting:
        return Weighting.fitted_to(available, self.perplexity, self.n_neighbors, self.bandwidth)

    def _search(self, data: Any, weighting: Weighting) -> Affinities:
        # Not the layout's generator: a graph built apart from this seed gives the same map.
        rng = generator_for(self.random_state)
        return Affinities._searched(
            data, weighting, self.metric, getattr(self, "metric_params", None), rng
        )

    def _new_rows(self, X: Any, action: str) -> Any:
        check_is_fitted(self)
        source = self._frozen.source
        source.require_weighting(action)
        data = as_data(X, "X")
        if source.search is None:
            require_finite(data, "X")
            require_not_negative(data, "X")
        if source.search is None and data.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {data.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: the distances to each training row."
            )
        validate_data(self, X, reset=False, skip_check_array=True)
        if source.search is not None:
            require_finite(data, "X")
        return data

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _with_names_of(estimator: BaseEstimator, fit: Fit) -> Fit:
    names = getattr(estimator, "feature_names_in_", None)
    return (
        fit
        if names is None
        else replace(fit, attributes=fit.attributes | {"feature_names_in_": names})
    )
