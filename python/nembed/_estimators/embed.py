"""The one call that most users need."""

from typing import Any, Literal, overload

from nembed._estimators.annotated import fit_annotated
from nembed._estimators.log_elastic import LogElasticEmbedding
from nembed._io.annotated.conventions import KEY, is_annotated
from nembed._utils.types import Floats


@overload
def embed(X: Any, *, return_model: Literal[False] = False, **keywords: Any) -> Floats: ...
@overload
def embed(X: Any, *, return_model: Literal[True], **keywords: Any) -> LogElasticEmbedding: ...
def embed(X: Any, *, return_model: bool = False, **keywords: Any) -> Floats | LogElasticEmbedding:
    """The map of X: ``LogElasticEmbedding(**keywords).fit_transform(X)``.

    An AnnData also gets the map in ``obsm["X_nembed"]``. The map is of the matrix, and under the
    metric, that its stored neighbours were found in; or of those neighbours themselves if they hold
    a batch correction. Without any, it is of ``X_pca`` if there are over 50 genes, else of ``X``.

    Parameters
    ----------
    X : array, sparse matrix, tensor, table, dict of views, Affinities or AnnData
        A pandas, Polars or Arrow table is taken whole: numbers of any unit, categories, dates,
        text and gaps. The keyword `columns` overrules how. An array is mapped as it is.
    return_model : bool, default False
        Returns the fitted model, which places new rows and has the map as ``embedding_``.
    use_rep, neighbors_key, key_added : str, optional
        For an AnnData, as in scanpy. `use_rep` may also be a list of views, and `init` "paga" or a
        key of ``obsm``.

    Examples
    --------
    >>> embed(np.random.default_rng(0).normal(size=(300, 5)), n_components=3).shape
    (300, 3)
    """
    if not is_annotated(X):
        model = LogElasticEmbedding(**keywords)
        model._guards_rows = return_model
        return model.fit(X) if return_model else model.fit_transform(X)
    key = keywords.get("key_added", KEY)
    model = embedded_cells(X, keywords, for_new_cells=return_model)
    return model if return_model else X.obsm[key]


def embedded_cells(
    adata: Any, keywords: dict[str, Any], for_new_cells: bool | None
) -> LogElasticEmbedding:
    """With None, the model takes new cells if the cells' representation allows that."""
    names = {"use_rep", "neighbors_key", "key_added"} & keywords.keys()
    conventions = {name: keywords.pop(name) for name in names}
    model = LogElasticEmbedding(**keywords)
    fit_annotated(model, adata, **conventions, for_new_cells=for_new_cells, given=keywords)
    return model
