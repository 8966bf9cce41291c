"""The one call that most users need."""

from typing import Any

from nembed._estimators.annotated import fit_annotated
from nembed._estimators.log_elastic import LogElasticEmbedding
from nembed._io.annotated import is_annotated
from nembed._utils.types import Floats


def embed(X: Any, **keywords: Any) -> Floats:
    """The map of X: ``LogElasticEmbedding(**keywords).fit_transform(X)``.

    An AnnData also gets the map in ``obsm["X_nembed"]``. Its stored neighbours are used if it has
    any and no keyword asks for others; else ``X_pca`` if it has over 50 variables; else ``X``.

    Parameters
    ----------
    X : array, sparse matrix, table, tensor, Affinities or AnnData
    use_rep, neighbors_key, key_added : str, optional
        For an AnnData, as in scanpy.

    Examples
    --------
    >>> embed(np.random.default_rng(0).normal(size=(300, 5)), n_components=3).shape
    (300, 3)
    """
    if not is_annotated(X):
        return LogElasticEmbedding(**keywords).fit_transform(X)
    names = {"use_rep", "neighbors_key", "key_added"} & keywords.keys()
    conventions = {name: keywords.pop(name) for name in names}
    return fit_annotated(LogElasticEmbedding(**keywords), X, **conventions)
