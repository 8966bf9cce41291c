"""Matrices for metric="precomputed", as people compute and save them."""

import numpy as np
import pytest
import reference
from estimators import ESTIMATORS
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import nembed
from nembed._utils import blocks

X = reference.blobs(150, 5)[0].astype(float)
D = cdist(X, X)


def weights(distances):
    return nembed.Affinities.from_data(distances, metric="precomputed").matrix.toarray()


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("half", [np.triu, np.tril])
def test_one_triangle_is_the_whole_matrix(half, store, monkeypatch):
    monkeypatch.setattr(blocks, "_ENTRIES_PER_BLOCK", 2000)
    assert_array_equal(weights(store(half(D))), weights(D))
    model = nembed.TSNE(metric="precomputed", max_iter=5).fit(store(half(D)))
    assert_array_equal(model.transform(store(half(D))), model.embedding_)


def test_a_triangle_also_gives_the_repulsive_weights():
    model = nembed.ElasticEmbedding(
        metric="precomputed", repulsive_weights="distance", max_iter=5, random_state=0
    )
    assert_array_equal(model.fit_transform(np.triu(D)), model.fit_transform(D))


@pytest.mark.parametrize(
    "similarities",
    [
        1 / (1 + D),
        100 * (1 - D / D.max()),
        np.corrcoef(X),
        1 / (1 + D) - np.eye(150),
        X @ X.T,
        sparse.csr_array(np.exp(-D) * (D < 3)),
        np.triu(np.exp(-D)),
        nembed.Affinities.from_data(X).matrix,
        nembed.UMAP(transform_mode="graph").fit_transform(X),
    ],
)
def test_similarities_are_named(similarities):
    for estimator in ESTIMATORS:
        with pytest.raises(ValueError, match="looks like similarities"):
            estimator(metric="precomputed").fit(similarities)


@pytest.mark.parametrize("diagonal", [-1e-7, 1e-7, 100, 1e9, D.max()])
def test_the_diagonal_of_distances_does_not_count(diagonal):
    assert_array_equal(weights(D + diagonal * np.eye(150)), weights(D))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "hamming", "chebyshev"])
def test_distances_without_structure_are_not_taken_for_similarities(metric, rng):
    for rows in (rng.normal(size=(40, 500)), rng.random((40, 9)) < 0.5, np.eye(40)):
        rows[0] = 1
        assert weights(cdist(rows, rows, metric)).sum() == pytest.approx(40)
    assert weights(rng.random((40, 40))).sum() == pytest.approx(40)


def test_zeros_are_distances_unless_they_stand_for_gaps():
    with pytest.raises(ValueError, match="0 seems to stand for an unknown distance"):
        weights(kneighbors_graph(X, 20, mode="distance").toarray())
    copies = np.where(np.arange(150)[:, None] < 130, X[0], X)
    assert not weights(cdist(copies, copies))[:130, 130:].max() > 0.1


@pytest.mark.parametrize("width", [1, 3, 300])
@pytest.mark.parametrize("k", [3, 40])
def test_graphs_of_distances_are_not_taken_for_weights(width, k, rng):
    graph = kneighbors_graph(rng.standard_t(2, (200, width)), k, mode="distance")
    for each in (graph, graph.maximum(graph.T)):
        assert weights(each / each.max()).sum() == pytest.approx(200)


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        (D[:, np.argsort(np.arange(150).astype(str))], "columns seem to be in another order"),
        (D[::-1], "columns seem to be in another order"),
        (np.where(np.tri(150), D, np.nan), "zeros in the other"),
        (D[np.triu_indices(150, 1)], r"squareform\(X\) if it comes from pdist"),
    ],
)
def test_other_forms_of_distances_are_named(distances, message):
    with pytest.raises(ValueError, match=message):
        weights(distances)
