"""The base of every estimator of a map. A subclass adds its keywords and says what they plan."""

import os
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nembed._affinities.affinities import Affinities
from nembed._affinities.targets import Targets
from nembed._backends.devices import backend_for
from nembed._backends.interface import Backend
from nembed._clusters.clusters import Clusters
from nembed._compact.model import CompactModel
from nembed._estimators import annotated, keywords, saving, tabular
from nembed._estimators.compacting import compacted
from nembed._estimators.extending import extended
from nembed._estimators.new_rows import for_workers, new_rows, require_columns
from nembed._estimators.own_traits import own_describer
from nembed._io.annotated.conventions import is_annotated
from nembed._io.models.digests import digest, digest_of_metric
from nembed._io.models.extras import Extras
from nembed._io.models.model_file import Fit
from nembed._neighbors.search import Metric, Training
from nembed._neighbors.weighting import AnyWeighting, Weighting
from nembed._new_points.annotations import (
    Annotation,
    annotations_of,
    pack_annotations,
    unpack_annotations,
)
from nembed._new_points.frozen import FrozenMap
from nembed._new_points.lazy import transform_lazily
from nembed._new_points.novelty import of_training_rows, strangeness
from nembed._new_points.projection import project
from nembed._new_points.reconstruction import reconstruct
from nembed._new_points.result import Projection
from nembed._new_points.transform import place_rows
from nembed._new_points.usual import Strangeness
from nembed._pipeline.fit import fit
from nembed._pipeline.plan import Descent, Eigenvectors, Job, Plan, WeightKind
from nembed._report.reliability import reliability
from nembed._runtime.kept_rows import kept
from nembed._runtime.threads import using_threads
from nembed._tables.counters import require_no_counter
from nembed._tables.encoder import Encoder
from nembed._utils import progress
from nembed._utils.archive import Archive
from nembed._utils.feature_names import (
    checksums_of,
    other_labels,
    require_rows_in_order,
    require_same_order,
)
from nembed._utils.files import PathLike
from nembed._utils.types import Doubles, Floats, Seed
from nembed._utils.validation import (
    as_matrix,
    computed,
    is_lazy,
    real_number,
    require_finite,
    whole_number,
)

_MOST_COMPONENTS = 1024
_FARTHEST_PLACE = 1e30
_FREE_KEYWORDS = ("callback", "checkpoint", "n_jobs", "verbose")


class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, metaclass=ABCMeta):
    n_components: int
    perplexity: float | None
    n_neighbors: int | None
    bandwidth: float | None
    metric: Metric
    metric_params: dict[str, Any] | None
    target_weight: float
    device: str
    n_jobs: int | None
    random_state: Seed
    verbose: int
    _extras: Extras
    # Off where nobody gets to see the model, which spares a copy or a checksum of X.
    _guards_rows = True

    # What a subclass says

    _weight_kind: ClassVar[WeightKind] = "plain"
    _start_synonyms: ClassVar[dict[str, str]] = {}

    @abstractmethod
    def _layout(self, data: Any, job: Job) -> Descent | Eigenvectors: ...

    def _refuse_what_has_no_effect(self) -> None:
        """Only a new fit asks, so a saved model with such a keyword can still be extended."""

    def _weighting(self, available: int) -> AnyWeighting:
        weighting = Weighting.fitted_to(
            available, self.perplexity, self.n_neighbors, self.bandwidth
        )
        return replace(weighting, conditional=self._weight_kind == "conditional")

    def _metric_options(self) -> dict[str, Any] | None:
        return self.metric_params

    def _given_neighbors(self) -> tuple[Any, Any] | None:
        return None

    def _targets(self, y: Any, size: int) -> Targets | None:
        """A y that has no weight is not even read, so a pipeline can pass anything."""
        return Targets.of(y, size) if self.target_weight else None

    # Fitting

    def fit(self, X: Any, y: Any = None, *, use_rep: Any = None) -> Self:
        """Fits a map to X: an array, a table, a dict of views, an `Affinities` or an AnnData.

        y holds labels or values that guide the map if `target_weight` asks for that.
        The model keeps X for placing new points: a copy of up to 32 MiB, or else X itself. If you
        then change that in place, the model refuses to place rows or to be saved.

        Of an AnnData, `use_rep` names "X" or a key of obsm, or is a list of those as views.
        By default it is the matrix, with the metric, in which its stored neighbours were found, or
        else scanpy's choice. y may name a column of obs, and `init` may be "paga" or a key of obsm.
        """
        if isinstance(X, Affinities):
            keywords.require_agreement(self, X._source, X.matrix.shape[0])
        if is_annotated(X):
            annotated.fit_for_queries(self, X, y, use_rep)
        elif use_rep is not None:
            raise ValueError(f"use_rep applies to an AnnData, not to {type(X).__name__}.")
        else:  # Nothing is set before the end, so a fit that fails leaves the model as it was.
            self._adopt(self._fitted_to(computed(X), y))
        return self

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Floats:
        """Fits a map as `fit` does, and returns it, of shape (n_points, n_components)."""
        return self.fit(X, y, **options).embedding_.copy()

    def _fitted_to(self, X: Any, y: Any = None) -> Fit:
        if (table := tabular.encoded_for_fit(self, X)) is not None:
            return tabular.fitted(self, X, table, y)
        return self._fitted_to_rows(X, y)

    def _fitted_to_rows(self, X: Any, y: Any = None) -> Fit:
        backend = backend_for(self.device)
        if isinstance(X, Affinities):
            X._source.require_rows_unchanged()
            return self._fitted(X, X, backend, self.random_state, y)
        given = backend.checked(X, "X")
        if not self._guards_rows:
            return self._fitted(X, given, backend, self.random_state, y)
        data = given if self.metric == "precomputed" else kept(given)
        result = self._fitted(X, data, backend, self.random_state, y)
        result.affinities._seal_against(given)
        return result

    def _fitted(self, X: Any, data: Any, backend: Backend, seed: Seed, y: Any = None) -> Fit:
        """`data` is X once checked."""
        self._refuse_what_has_no_effect()
        is_given = self.metric == "precomputed" or self._given_neighbors() is not None
        if getattr(self, "recall", None) is not None and (is_given or isinstance(data, Affinities)):
            raise ValueError("recall is for the search, but these neighbours are given.")
        notes, weighting = BaseEstimator(), None
        if isinstance(data, Affinities):
            size = data.matrix.shape[0]
        else:
            validate_data(notes, X, skip_check_array=True)
            size = backend.comm.allreduce(data.shape[0])
            weighting = self._weighting(size - 1)
            if hasattr(X, "columns") and self.metric != "precomputed":
                require_no_counter(data, list(map(str, getattr(X, "column_names", X.columns))))
        job = Job(backend, seed, size, self._dimension)
        with self._working():
            result = fit(data, plan := self._plan(data, job, weighting, y), job)
        if plan.targets is not None:
            result.extras["is_supervised"] = True
        if (labels := other_labels(X)) is not None:
            result.extras["columns"] = labels
        if hasattr(X, "iloc") and len(X) == size:  # under MPI, X is a share
            result.extras["index"] = checksums_of(X.index)
        return result.named(getattr(notes, "feature_names_in_", None))

    def _plan(self, data: Any, job: Job, weighting: AnyWeighting | None, y: Any = None) -> Plan:
        target_weight = real_number(self.target_weight, "target_weight", most=1)
        targets = None if y is None else self._targets(y, job.size)
        checkpoint, identity = getattr(self, "checkpoint", None), {}
        if checkpoint is not None:
            if not isinstance(checkpoint, str | os.PathLike):
                raise ValueError(f"checkpoint must be a folder's name, not {checkpoint!r}.")
            identity = {"estimator": type(self).__name__, **self._fingerprint()}
            identity["y"] = targets and [digest(targets.values), digest(targets.is_class)]
            if callable(self.metric) and weighting is not None:
                training = Training.of(data, self.metric, self._metric_options())
                identity["keyword metric"] = digest_of_metric(training)
        return Plan(
            self.metric,
            self._metric_options(),
            weighting,
            self._weight_kind,
            self._layout(data, job),
            self._given_neighbors(),
            targets,
            target_weight,
            getattr(self, "callback", None),
            self.verbose,
            checkpoint,
            identity,
            getattr(self, "recall", None),
        )

    def _adopt(self, fit: Fit) -> None:
        source = fit.affinities._source
        for name in ("feature_names_in_", *saving.CACHED):
            self.__dict__.pop(name, None)
        self.__dict__.update(fit.attributes)
        self.embedding_, self.affinities_, self._extras = fit.embedding, fit.affinities, fit.extras
        self.n_features_in_ = (
            len(fit.embedding) if source.search is None else source.search.rows.shape[1]
        )
        if self._encoder is not None:
            self.n_features_in_ = len(self._encoder.names)
        self._frozen = FrozenMap(fit.embedding, source, fit.objective, fit.total_weight)

    # A fitted model

    def transform(self, X: Any, *, insist: bool = False) -> Any:
        """Places new rows on the map, which stays as it is.

        Each row lands at a minimum of its own energy, whatever else is in the batch; a training
        row lands on its fitted place. After a fit to precomputed distances or neighbours, X holds
        the distances to the training rows, dense or sparse. A Dask array gives a lazy Dask array.
        An AnnData's genes are matched to the model's by name. A batch that seems to have another
        unit or offset than the training data is refused, unless you `insist`.
        """
        if is_lazy(X):
            check_is_fitted(self)
            self._frozen.source.require_weighting("transform")
            self._frozen.source.require_rows_unchanged()
            annotated.check_lazy_query(self, X)
            places = transform_lazily(
                for_workers(self, not insist), X, self._n_features_out, insist
            )
            if self._encoder is None:
                require_columns(self, X)
            elif not hasattr(X, "columns"):
                require_same_order(self._encoder.used, X)
            return places
        backend, data = new_rows(self, X, "transform", insist)
        with self._working():
            return place_rows(backend, self._frozen, data)

    def inverse_transform(self, Z: Any) -> Any:
        """The data that places on the map stand for, of shape (n_places, n_features).

        A table that was scaled or encoded comes back as a data frame, and views as a dict.
        Under the cosine and correlation metrics, it is made from rows of unit length.
        """
        check_is_fitted(self)
        self._frozen.source.require_rows_unchanged()
        Z = as_matrix(Z, "Z")
        require_finite(Z, "Z")
        if Z.shape[1] != self._n_features_out:
            raise ValueError(f"Z has {Z.shape[1]} columns, but the map has {self._n_features_out}.")
        with using_threads(self.n_jobs):
            rows = reconstruct(
                self._frozen, np.clip(Z.astype(np.float64), -_FARTHEST_PLACE, _FARTHEST_PLACE)
            )
        return rows if self._encoder is None else self._encoder.decoded(rows)

    def encode(self, X: Any) -> Any:
        """The rows of numbers that the model makes of a table, for `quality` or another program."""
        return new_rows(self, X, "encode", insist=True)[1]

    @property
    def columns_(self) -> Any:
        """After a fit to a table or views, a data frame of each column's treatment."""
        check_is_fitted(self)
        if self._encoder is None:
            raise AttributeError(
                "columns_ needs a fit to a table, by another estimator than UMAP or TSNE."
            )
        return self._encoder.described()

    def novelty(self, X: Any, *, raw: bool = False) -> Doubles:
        """For each row, the share of usual rows that are less strange: 1% of those pass 0.99.

        `transform` puts every row beside its nearest neighbours, however far those are. A row's
        strangeness, which `raw` returns, is its mean distance to the 5 nearest training rows, over
        those rows' own. The usual rows are training rows, each scored as if it had been held out.
        """
        backend, data = new_rows(self, X, "novelty", insist=True)
        with self._working():
            scores = strangeness(backend, self._frozen, data)
        return scores if raw else self._strangeness.levels(scores)

    @property
    def _strangeness(self) -> Strangeness:
        if not (kept := self._frozen.usual_strangeness):
            backend = backend_for(self.device)
            with using_threads(self.n_jobs):
                kept.append(of_training_rows(backend, self._frozen, lambda: self.affinities_))
        return kept[0]

    @cached_property
    def recall_(self) -> float:
        """The share of the true neighbours that the search found.

        It is measured on first use, by an exact search for 500 rows.
        """
        check_is_fitted(self)
        with using_threads(self.n_jobs):
            return self._frozen.source.recall()

    @cached_property
    def reliability_(self) -> Floats:
        """`nembed.reliability` of each training row, from the fit's own graph, on first use."""
        check_is_fitted(self)
        self._frozen.source.require_rows_unchanged()
        return reliability(self.affinities_, self.embedding_, n_jobs=self.n_jobs)

    def annotate(self, columns: Any) -> Self:
        """Keeps labels or values of the training rows, which `project` transfers to new rows.

        `columns` is a table, a named column or a dict of arrays, in the order of the training rows.
        Floats are values, which are averaged, and texts and categories are labels, which are voted
        on. Whole numbers are labels unless they behave like amounts, as prices do; the types
        ``"category"`` and ``"Float64"`` settle that. None and NaN mark rows without an entry.
        They join those given before, are saved with the model, and last until the next fit.

        `columns` may also be this model's `Clusters`. They become `clusters_`, and `project`
        predicts their names as "cluster".
        """
        check_is_fitted(self)
        if isinstance(columns, Clusters):
            if not np.array_equal(columns._Z, self.embedding_):
                raise ValueError("These clusters are of another map than this model's.")
            self._extras = self._extras | {"clusters": columns._packed()}
            columns = {"cluster": columns._named_labels()}
        require_rows_in_order(self._extras.get("index"), columns)
        graph = self.affinities_
        every = self._annotations | annotations_of(
            columns, len(self.embedding_), lambda: graph.matrix
        )
        self._extras = self._extras | {"annotations": pack_annotations(every)}
        return self

    @property
    def clusters_(self) -> Clusters:
        """The clusters that were given to `annotate`."""
        check_is_fitted(self)
        if "clusters" not in self._extras:
            raise AttributeError(
                "The model keeps no clusters. Call model.annotate(nembed.cluster(model))."
            )
        return Clusters._unpacked(self._extras["clusters"], self, own_describer(self))

    def project(self, X: Any, *, insist: bool = False) -> Projection:
        """New rows' places and novelty, and the labels and values that their neighbours give them.

        One search serves all of those. The result has the arrays ``places`` and ``novelty``, and
        the dicts ``predicted`` and ``confidence``, with an array for each column of `annotate`.
        An AnnData also gets them, in ``obsm["X_nembed"]`` and as ``nembed_…`` in ``obs``.
        """
        return (
            annotated.project_cells(self, X, insist)
            if is_annotated(X)
            else self._projected(X, insist=insist)
        )

    def _projected(
        self, X: Any, annotations: dict[str, Annotation] | None = None, insist: bool = False
    ) -> Projection:
        backend, data = new_rows(self, X, "project", insist)
        with self._working():
            return project(
                backend, self._frozen, data, annotations or self._annotations, self._strangeness
            )

    def extend(self, X: Any) -> Self:
        """A new model of the training rows and then X, with the old points near where they were."""
        return extended(self, X)

    def compact(self, megabytes: float = 2.0) -> "CompactModel":
        """A small model that places new rows, and holds no training row: see `CompactModel`.

        It keeps the table's treatment, the annotations and the clusters. More `megabytes` allow
        more cells, which place rows more truly and more slowly.
        """
        check_is_fitted(self)
        with using_threads(self.n_jobs):
            return compacted(self, real_number(megabytes, "megabytes", 0.01, most=1000))

    def save(self, path: PathLike) -> None:
        """Writes the model, training rows included, for `nembed.load`.

        A callback, a random generator, a checkpoint and the choice of the GPU are not kept. If
        writing fails, an old file stays whole.
        """
        check_is_fitted(self)
        saving.save(self, path)

    @classmethod
    def _read(cls, archive: Archive, network: Any) -> Self:
        return saving.read(cls, archive)

    def __getstate__(self) -> dict[str, Any]:
        return saving.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        saving.restore(self, state)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    @cached_property
    def _encoder(self) -> Encoder | None:
        return Encoder.unpacked(self._extras["table"]) if "table" in self._extras else None

    @property
    def _annotations(self) -> dict[str, Annotation]:
        return unpack_annotations(self._extras.get("annotations", {}), len(self.embedding_))

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    # Keywords

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's keywords unchanged, as scikit-learn asks."""
        self.__dict__.update(
            {name: value for name, value in arguments.items() if value is not self}
        )

    def _unfitted(self, **changes: Any) -> Self:
        """Unlike scikit-learn's clone, it keeps the user's own callback and not a copy."""
        model = type(self)(**self.get_params(deep=False))
        model.__dict__.update(changes)  # a subclass's constructor need not take them
        if hasattr(self, "_sklearn_output_config"):
            model._sklearn_output_config = dict(self._sklearn_output_config)
        return model

    def _fingerprint(self) -> dict[str, Any]:
        """Of the keywords that change a map."""
        own = self.get_params(deep=False).items()
        return {f"keyword {name}": digest(each) for name, each in own if name not in _FREE_KEYWORDS}

    @property
    def _dimension(self) -> int:
        return whole_number(self.n_components, "n_components", 1, _MOST_COMPONENTS)

    @contextmanager
    def _working(self) -> Iterator[None]:
        if not isinstance(self.verbose, bool):
            whole_number(self.verbose, "verbose")
        with using_threads(self.n_jobs), progress.shown(bool(self.verbose)):
            yield

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
