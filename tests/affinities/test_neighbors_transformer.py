import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from searching import distances, recall
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nembed import NeighborsTransformer


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([NeighborsTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("keywords", [{}, {"p": 1}, {"metric": "cosine"}, {"metric": "chebyshev"}])
def test_it_gives_what_scikit_learn_gives(mode, keywords, rng):
    X, new = rng.normal(size=(200, 5)), rng.normal(size=(30, 5))
    ours, theirs = (
        kind(mode=mode, **keywords) for kind in (NeighborsTransformer, KNeighborsTransformer)
    )
    for call in (
        lambda each: each.fit_transform(X),
        lambda each: each.transform(new),
        lambda each: each.kneighbors_graph(None, 9, mode),
        lambda each: each.kneighbors_graph(new, 2),
    ):
        found, wanted = call(ours), call(theirs)
        assert sparse.isspmatrix_csr(found) and found.shape == wanted.shape
        assert_array_equal(found.indptr, wanted.indptr)
        assert_array_equal(found.indices, wanted.indices)
        assert_allclose(found.data, wanted.data, rtol=1e-5, atol=1e-7)
    assert_allclose(ours.kneighbors(), theirs.kneighbors(), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("metric", ["euclidean", "jaccard", "yule"])
@pytest.mark.parametrize("features", [2, 7])
def test_equal_rows_each_count_and_a_row_comes_first_among_its_copies(metric, features, rng):
    X = rng.integers(2, size=(300, features))
    transformer = NeighborsTransformer(n_neighbors=9, metric=metric)
    graph, wanted = transformer.fit_transform(X), distances(X, X, metric)
    assert_array_equal(graph.indices[::10], np.arange(300))
    for each in (graph, transformer.transform(X)):
        assert recall(each.indices.reshape(300, 10), wanted) == 1
        assert_allclose(each.data.reshape(300, 10), np.sort(wanted)[:, :10], rtol=1e-6)


def test_a_pipeline_on_the_approximate_search(digits, approximate):
    X, labels = digits
    steps = make_pipeline(NeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
    wanted = KNeighborsClassifier().fit(X[::2], labels[::2]).score(X[1::2], labels[1::2])
    found = steps.fit(X[::2], labels[::2]).score(X[1::2], labels[1::2])
    assert found == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_more_neighbours_than_the_fit_had_keep_the_recall(metric, rng, approximate):
    X, new = np.split(rng.normal(size=(8200, 8)) @ rng.normal(size=(8, 30)), [8000])
    fitted = NeighborsTransformer(n_neighbors=3, metric=metric, random_state=0).fit(X)
    own = fitted.kneighbors(None, 100)[1][:200]
    assert recall(own, distances(X[:200], X, metric), np.arange(200)) > 0.92
    assert recall(fitted.kneighbors(new, 100)[1], distances(new, X, metric)) > 0.92


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match=r"needs 6 neighbours.* n_samples = 5"):
        NeighborsTransformer().fit_transform(np.eye(5))


@pytest.mark.filterwarnings("ignore")
def test_scanpy_takes_it(digits):
    scanpy = pytest.importorskip("scanpy")
    cells = scanpy.AnnData(digits[0][:300, :40])
    scanpy.pp.neighbors(cells, transformer=NeighborsTransformer(n_neighbors=15))
    ids = cells.obsp["distances"].indices.reshape(300, -1)
    assert_array_equal(ids[:, 0], np.arange(300))  # as from scikit-learn's transformer
    assert recall(ids[:, 1:], distances(cells.X, cells.X), np.arange(300)) == 1


@pytest.mark.parametrize("metric", ["minkowski", "p"])
def test_each_name_of_minkowski_takes_p(metric, rng):
    X = rng.normal(size=(50, 4))
    graph = NeighborsTransformer(metric=metric, p=1).fit_transform(X).tocoo()
    assert_allclose(graph.data, np.abs(X[graph.row] - X[graph.col]).sum(axis=1), rtol=1e-5)
