"""A scikit-learn classifier whose network maps into the Poincaré ball."""

import copy
import math
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nembed._io.models.loading import ESTIMATORS
from nembed._utils import progress
from nembed._utils.archive import Archive, open_archive
from nembed._utils.blocks import row_blocks
from nembed._utils.files import PathLike
from nembed._utils.types import Array, Doubles, Seed
from nembed._utils.validation import (
    as_data,
    as_matrix,
    as_numbers,
    generator_for,
    real_number,
    require_finite,
    require_rows,
    whole_number,
)
from nembed.hyperbolic import _classifier_file as classifier_file
from nembed.hyperbolic import _labels as labels
from nembed.hyperbolic import _training as training
from nembed.hyperbolic._geometry import exponential_map, ideal_points
from nembed.hyperbolic._probabilities import PLAIN_TEMPERATURE, fitted_temperature, logits
from nembed.hyperbolic._prototypes import distinct, prototypes

_EPOCHS = 20
_LEAST_STEPS = 1500
_MOST_HELD_OUT = 5000
# The default network is then too small to share among threads.
_MOST_FEATURES_FOR_ONE_THREAD = 128
# A feature that is nearly always 0, like a pixel at the rim, would blow up at unit variance.
_SCALES_PER_RANGE = 6


@ESTIMATORS.add(classifier_file.ESTIMATOR)
class BusemannClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Trains a network to map each class towards its prototype on the boundary of the ball.

    It predicts the prototype of greatest cosine. The distance from the origin is the confidence.

    Parameters
    ----------
    n_components : int, default 2
    slope : float, default 0.1
        The penalty φ is this times `n_components`. More keeps the points nearer the origin.
    network : torch module, optional
        A copy of it is trained on X as given, which may then have any shape. It must give
        `n_components` outputs. By default, two hidden layers on standardised features.
    prototypes : array of shape (n_classes, n_components), or dict, optional
        Unit rows in the order of `classes_`, or a hierarchy: a dict from each class or group to its
        parent. By default as far apart as they can be.
    epochs : int, optional
        By default 20, or more if that makes fewer than 1,500 steps.
    batch_size, learning_rate, weight_decay
        Of AdamW.
    validation_fraction : float, default 0.1
        These rows, 5,000 at most, are held out to fit the temperature of `predict_proba`.
    device : "auto", "cpu" or "cuda"
    n_jobs, random_state : int, optional
    verbose : int, default 0
        1 shows a progress bar.

    Attributes
    ----------
    classes_, prototypes_, network_, temperature_, loss_curve_
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        slope: float = 0.1,
        network: Any = None,
        prototypes: Any = None,
        epochs: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 0.005,
        weight_decay: float = 0.01,
        validation_fraction: float = 0.1,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.slope = slope
        self.network = network
        self.prototypes = prototypes
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        rows, rng = self._checked_rows(X), generator_for(self.random_state)
        names, classes = labels.encoded(y, rows.shape[0])
        points = self._prototypes_for(names)
        held_out = self._held_out(classes, rng)
        trained = np.setdiff1d(np.arange(len(classes)), held_out)
        budget, device = self._budget(len(trained)), training.device_for(self.device)
        inputs = training.Inputs(rows, _scaling(rows) if self.network is None else None)

        with (
            training.seeded(int(rng.integers(2**63))),
            self._threads(rows),
            progress.shown(bool(self.verbose)),
        ):
            network = self._new_network(inputs, points.shape[1], device)
            with progress.part("training", 0, 1):
                criterion = self._criterion(points).to(device)
                losses = training.train(network, criterion, inputs, classes, trained, budget, rng)
            # In double precision a row's output does not depend on its batch.
            network = network.double() if self.network is None else network
            temperature = PLAIN_TEMPERATURE
            if len(held_out):
                scores = logits(inputs.outputs(network, held_out), points)
                temperature = fitted_temperature(scores, classes[held_out])

        validate_data(self, X, skip_check_array=True)
        self.classes_, self.prototypes_, self.network_ = names, points, network.eval()
        self.temperature_, self.loss_curve_ = temperature, np.array(losses)
        self._scaling, self._row_shape = inputs.scaling, tuple(rows.shape[1:])
        return self

    def predict(self, X: Any) -> Array:
        nearest = (self._outputs(X) @ self.prototypes_.T).argmax(axis=1)
        predicted: Array = self.classes_[nearest]
        return predicted

    def predict_proba(self, X: Any) -> Doubles:
        """A softmax of minus the Busemann functions, over `temperature_`."""
        scores = logits(self._outputs(X), self.prototypes_)
        probabilities: Doubles = softmax(scores / self.temperature_, axis=1)
        return probabilities

    def confidence(self, X: Any) -> Doubles:
        """Each point's hyperbolic distance from the origin: 0 for no idea, and without a bound."""
        distances: Doubles = np.linalg.norm(self._outputs(X), axis=1)
        return distances

    def transform(self, X: Any) -> Doubles:
        """Points in the Poincaré ball, of shape (n_points, n_components)."""
        return exponential_map(self._outputs(X))

    def save(self, path: PathLike) -> None:
        """Writes arrays and JSON for `nembed.load`. Of your own network, only its weights."""
        check_is_fitted(self)
        classifier_file.write(path, self)

    @classmethod
    def load(cls, path: PathLike, network: Any = None) -> Self:
        """A model that was fitted with your own network needs one of the same shape here."""
        with open_archive(path) as archive:
            model: Self = classifier_file.read(archive, cls, network)
        return model

    def _criterion(self, points: Doubles) -> Any:
        from nembed.hyperbolic._torch_loss import BusemannLoss

        return BusemannLoss(points, self.slope)

    def _checked_rows(self, X: Any) -> Any:
        if self.network is None or sparse.issparse(X):
            rows = as_data(X, "X")
        else:
            rows = as_numbers(X, "X")
            require_rows(rows.shape[:2], "X")
        require_finite(rows, "X")
        return rows

    def _prototypes_for(self, names: Array) -> Doubles:
        if self.prototypes is None or isinstance(self.prototypes, dict):
            return prototypes(
                len(names), self.n_components, hierarchy=self.prototypes, classes=list(names)
            )
        points = as_matrix(self.prototypes, "prototypes").astype(np.float64)
        if points.shape != (wanted := (len(names), self.n_components)):
            raise ValueError(
                f"prototypes needs the shape {wanted}, a row for each class, not {points.shape}."
            )
        return distinct(ideal_points(points, "prototypes"), "prototypes")

    def _held_out(self, classes: Array, rng: np.random.Generator) -> Array:
        """Of each class its share, rounded down, so that no class loses its last row."""
        share = real_number(self.validation_fraction, "validation_fraction", most=0.9)
        order = np.lexsort((rng.random(len(classes)), classes))
        ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        quotas = np.bincount(classes) * min(share, _MOST_HELD_OUT / len(classes))
        return np.sort(order[ranks + 1 <= quotas[classes[order]]])

    def _budget(self, size: int) -> training.Budget:
        batch_size = whole_number(self.batch_size, "batch_size", 1)
        usual = max(_EPOCHS, math.ceil(_LEAST_STEPS / math.ceil(size / batch_size)))
        return training.Budget(
            usual if self.epochs is None else whole_number(self.epochs, "epochs", 1),
            batch_size,
            real_number(self.learning_rate, "learning_rate", above=True),
            real_number(self.weight_decay, "weight_decay"),
            steepest=1 + real_number(self.slope, "slope") * self.n_components,  # along a ray
        )

    def _new_network(self, inputs: training.Inputs, dimension: int, device: str) -> Any:
        if self.network is None:
            return training.default_network(inputs.rows.shape[1], dimension).to(device)
        if not isinstance(self.network, training.torch_module().nn.Module) or not list(
            self.network.parameters()
        ):
            raise ValueError(
                f"network must be a torch module with parameters, not {self.network!r}."
            )
        network = copy.deepcopy(self.network).to(device)
        try:
            shape = inputs.outputs(network, np.arange(2)).shape[1:]
        except RuntimeError as error:
            raise ValueError(
                f"network does not take rows of shape {inputs.rows.shape[1:]}: {error}"
            ) from error
        if shape != (dimension,):
            raise ValueError(
                f"network gives outputs of shape {shape}, but n_components is {dimension}."
            )
        return network

    def _outputs(self, X: Any) -> Doubles:
        check_is_fitted(self)
        rows = self._checked_rows(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        if rows.shape[1:] != self._row_shape:
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, not {self._row_shape} as in the fit."
            )
        network = self.network_.to(training.device_for(self.device))
        with self._threads(rows):
            return training.Inputs(rows, self._scaling).outputs(network, np.arange(rows.shape[0]))

    def _threads(self, rows: Any) -> AbstractContextManager[None]:
        is_small = self.network is None and rows.shape[1] <= _MOST_FEATURES_FOR_ONE_THREAD
        return training.using_threads(1 if is_small and self.n_jobs is None else self.n_jobs)

    @classmethod
    def _read(cls, archive: Archive, network: Any) -> Any:
        return classifier_file.read(archive, cls, network)

    @property
    def _n_features_out(self) -> int:
        return int(self.prototypes_.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _scaling(rows: Any) -> Doubles:
    scaler = StandardScaler()
    low, high = np.full(rows.shape[1], np.inf), np.full(rows.shape[1], -np.inf)
    for block in row_blocks(*rows.shape):
        some = rows[block].astype(np.float64)
        some = some.toarray() if sparse.issparse(some) else some
        scaler.partial_fit(some)
        low, high = np.minimum(low, some.min(axis=0)), np.maximum(high, some.max(axis=0))
    scales = np.maximum(np.sqrt(scaler.var_), (high - low) / _SCALES_PER_RANGE)
    # The network has learnt nothing about a constant feature, so it never sees one change.
    return np.array([scaler.mean_, np.where(high > low, scales, 1e30)])
