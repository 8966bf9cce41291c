"""How well a map keeps the data's neighbours, classes and larger shape."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.preprocessing import normalize

from nembed._utils.blocks import row_blocks
from nembed._utils.types import Array, Doubles, Seed
from nembed._utils.validation import (
    as_matrix,
    class_numbers,
    generator_for,
    one_of,
    require_finite,
)

_NEIGHBORS = 10
_QUERIES = 2000
_TRIPLETS = 50_000


def quality(
    X: Any, Z: Any, labels: Any = None, *, metric: str = "euclidean", random_state: Seed = 0
) -> dict[str, float]:
    """Scores a map, each measure from 0 to 1. It shares no code with the fit's own search.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_points, n_features)
    Z : array of shape (n_points, n_components)
    labels : array of shape (n_points,), optional
    metric : "euclidean" or "cosine"
        The distance in the data.
    random_state : int, default 0
        Picks the queries and triplets.

    Returns
    -------
    dict
        ``recall``: of a point's 10 exact nearest neighbours in the data, the share among its 10
        nearest in the map, over 2,000 points. ``accuracy``, given labels: how often the commonest
        label of a point's 10 nearest in the map is its own. ``triplets``: how often data and map
        agree on which of two random points is nearer to a third.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> quality(X, 3 * X)
    {'recall': 1.0, 'triplets': 1.0}
    """
    X = sparse.csr_array(X) if sparse.issparse(X) else as_matrix(X, "X")
    Z = as_matrix(Z, "Z")
    require_finite(X, "X")
    require_finite(Z, "Z")
    size = len(Z)
    if X.shape[0] != size or size < 3:
        raise ValueError(
            f"X and Z need the same rows, 3 or more, but have {X.shape[0]} and {size}."
        )
    if one_of(metric, "metric", ("euclidean", "cosine")) == "cosine":
        X = normalize(X)
    rng = generator_for(random_state)
    k = min(_NEIGHBORS, size - 1)
    queries = np.sort(rng.choice(size, min(size, _QUERIES), replace=False))
    in_map = _map_neighbors(Z, k)
    in_data = _data_neighbors(X, queries, k)
    scores = {"recall": _recall(in_data, in_map[queries])}
    if labels is not None:
        scores["accuracy"] = _accuracy(in_map, labels)
    scores["triplets"] = _triplet_agreement(X, Z, rng)
    return scores


def _recall(in_data: Array, in_map: Array) -> float:
    return float((in_data[:, :, None] == in_map[:, None]).any(axis=2).mean())


def _map_neighbors(Z: Array, k: int) -> Array:
    ids = np.asarray(KDTree(Z).query(Z, k + 1, workers=-1)[1])
    others = np.argsort(ids == np.arange(len(Z))[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(ids, others, axis=1)


def _data_neighbors(X: Any, queries: Array, k: int) -> Array:
    """Brute force in float64, a block of rows at a time."""
    is_sparse = sparse.issparse(X)
    origin = 0 if is_sparse else X[queries].mean(axis=0, dtype=np.float64)
    asked = X[queries].astype(np.float64) - origin
    ids, scores = np.full((len(queries), k), -1), np.full((len(queries), k), np.inf)
    for block in row_blocks(X.shape[0], max(len(queries), 0 if is_sparse else X.shape[1])):
        rows = X[block].astype(np.float64) - origin
        products = asked @ rows.T
        new = (rows * rows).sum(axis=1) - 2 * (products.toarray() if is_sparse else products)
        inside = np.flatnonzero((queries >= block.start) & (queries < block.stop))
        new[inside, queries[inside] - block.start] = np.inf
        scores = np.hstack([scores, new])
        best = np.argpartition(scores, k, axis=1)[:, :k]
        earlier = np.take_along_axis(ids, np.minimum(best, k - 1), axis=1)
        ids = np.where(best < k, earlier, best - k + block.start)
        scores = np.take_along_axis(scores, best, axis=1)
    return ids


def _accuracy(neighbors: Array, labels: Any) -> float:
    classes = class_numbers(labels, len(neighbors))[1]
    votes = np.sort(classes[neighbors], axis=1)
    counts = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    return float(np.mean(votes[np.arange(len(votes)), counts.argmax(axis=1)] == classes))


def _triplet_agreement(X: Any, Z: Array, rng: np.random.Generator) -> float:
    a, b, c = rng.integers(len(Z), size=(3, _TRIPLETS))
    distinct = (a != b) & (a != c) & (b != c)
    a, b, c = a[distinct], b[distinct], c[distinct]
    in_data, in_map = (_squared_distances(Y, a, b) < _squared_distances(Y, a, c) for Y in (X, Z))
    return float(np.mean(in_data == in_map))


def _squared_distances(X: Any, first: Array, second: Array) -> Doubles:
    width = X.nnz // X.shape[0] if sparse.issparse(X) else X.shape[1]
    squared = np.empty(len(first))
    for block in row_blocks(len(first), width):
        difference = X[first[block]].astype(np.float64) - X[second[block]]
        squared[block] = (difference * difference).sum(axis=1)
    return squared
