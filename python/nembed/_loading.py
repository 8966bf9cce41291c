"""Opens saved models."""

from typing import Any

from nembed._estimators.eigenmaps import LaplacianEigenmaps
from nembed._estimators.elastic import ElasticEmbedding
from nembed._estimators.log_elastic import LogElasticEmbedding
from nembed._estimators.model import Model
from nembed._estimators.sne import SNE, SymmetricSNE
from nembed._estimators.tsne import TSNE
from nembed._files import PathLike
from nembed._storage.archive import open_archive
from nembed._storage.model_file import read_model
from nembed._threads import thread_count
from nembed._validation import one_of
from nembed.hyperbolic import _classifier_file as classifier_file
from nembed.hyperbolic._classifier import BusemannClassifier

_ESTIMATORS: dict[str, type[Model]] = {
    kind.__name__: kind
    for kind in (LogElasticEmbedding, ElasticEmbedding, TSNE, SymmetricSNE, SNE, LaplacianEigenmaps)
}


def load(path: PathLike, *, network: Any = None) -> Any:
    """The model that ``save`` wrote. The file holds no code, and is checked before any use.

    A `BusemannClassifier` that was fitted with your own network needs one like it as `network`.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or comes from a newer nembed; the message says which.
    """
    with open_archive(path) as archive:
        if archive.header["estimator"] == classifier_file.ESTIMATOR:
            return classifier_file.read(archive, BusemannClassifier, network)
        name, keywords, fit = read_model(archive)
        model = _ESTIMATORS[one_of(name, "the estimator", _ESTIMATORS)](**keywords)
        thread_count(model.n_jobs)
        model._adopt(fit)
        if len(fit.attributes.get("feature_names_in_", [])) not in (0, model.n_features_in_):
            raise ValueError("the feature names do not match the data")
    return model
