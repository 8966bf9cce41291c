"""Every metric, dense and sparse, exact and approximate."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from searching import distances, own_recall, recall, searched

import nembed
from nembed._neighbors import kernels, metric_search
from nembed._neighbors.pca import fit_pca

WIDTH = 40
WEIGHTS = np.linspace(0.5, 3, WIDTH)
METRICS = [
    ("manhattan", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 0.5}),
    ("minkowski", {"p": 1.3}),
    ("minkowski", {"p": 1, "w": WEIGHTS}),
    ("canberra", {}),
    ("braycurtis", {}),
    ("hellinger", {}),
    ("sqeuclidean", {}),
    ("seuclidean", {"V": WEIGHTS}),
    ("mahalanobis", {"VI": np.diag(WEIGHTS) + 0.1}),
    ("hamming", {}),
    ("jaccard", {}),
    ("dice", {}),
    ("rogerstanimoto", {}),
    ("sokalsneath", {}),
]
each_metric = pytest.mark.parametrize(("metric", "keywords"), METRICS)
each_store = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])


def counts(size, seed=0):
    """With zeros, ties and structure."""
    rng = np.random.default_rng(seed)
    X = np.maximum(np.round(rng.normal(size=(size, 6)) @ rng.normal(size=(6, WIDTH))), 0)
    X[:, 0] += 1
    return X.astype(np.float32)


def words(size, rng, vocabulary=20_000):
    topics = rng.integers(size // 40, size=(size, 1))
    columns = np.hstack([rng.zipf(1.4, (size, 6)), 37 * topics + rng.zipf(1.5, (size, 6))])
    pattern = (columns.ravel() % vocabulary, 12 * np.arange(size + 1))
    X = sparse.csr_array((np.ones(columns.size), *pattern), (size, vocabulary))
    X.sum_duplicates()
    X.data *= np.log(size / np.bincount(X.indices)[X.indices]) + 1
    return X[:, np.unique(X.indices)]


@each_store
@each_metric
def test_small_data_gets_its_exact_neighbours_and_distances(metric, keywords, store):
    X, new = np.split(counts(330), [300])
    built = searched(store(X), metric, **keywords)
    assert own_recall(built, X, metric, **keywords) == 1
    wanted = distances(new, X, metric, **keywords)
    for asked in (new, sparse.csr_array(new)):
        found = built.search.query(asked, 7)
        assert_allclose(found.distances, np.take_along_axis(wanted, found.ids, 1), 1e-5, 1e-7)
        assert_allclose(found.distances[:, 0], wanted.min(axis=1), 1e-5, 1e-7)


@each_store
@each_metric
def test_large_data_keeps_its_recall_for_old_and_new_rows(metric, keywords, store, approximate):
    X, new = np.split(counts(2100), [2000])
    built = searched(store(X), metric, **keywords)
    assert own_recall(built, X, metric, rows=np.arange(0, 2000, 20), **keywords) > 0.9
    wanted = distances(new, X, metric, **keywords)
    wanted[:, built.search.originals != np.arange(2000)] = np.inf
    found = built.search.query(store(new), 15)
    assert recall(found.ids, wanted) > 0.88
    assert_array_equal(built.search.query(store(new[5:6]), 15).ids, found.ids[5:6])


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan", "jaccard", "hamming"])
def test_text_is_searched_by_skimming_its_postings(metric, rng, approximate):
    X = words(2500, rng)
    built = searched(X, metric)
    assert built.search.by_postings and built.search.plan.breadth
    assert own_recall(built, X, metric, rows=np.arange(0, 2500, 40)) > 0.9


def test_where_walks_stall_the_index_proposes_more(rng, approximate, monkeypatch):
    X = rng.normal(size=(6000, 24)).astype(np.float32)
    # So that the first look into the index is too narrow.
    monkeypatch.setattr(metric_search, "_PAIRS_BEFORE_WALKS", -metric_search._WALK_PAIRS)
    monkeypatch.setattr(kernels, "edges_both_ways", lambda graph: np.full_like(graph, -1))
    built = searched(X, "manhattan")
    assert built.search.plan.breadth > 1 and not built.search.plan.beam
    assert own_recall(built, X, "manhattan", rows=np.arange(0, 6000, 20)) > 0.92


@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize(
    ("metric", "keywords", "store"),
    [
        ("tanimoto", None, np.bool_),
        ("cosine", None, sparse.csr_array),
        ("canberra", None, np.asarray),
        ("minkowski", {"p": 3}, np.asarray),
        ("wminkowski", {"p": 1, "w": WEIGHTS}, sparse.csr_array),
        ("mahalanobis", None, np.asarray),
        ("hellinger", None, sparse.csr_array),
    ],
)
def test_models_project_save_pickle_and_extend(
    metric, keywords, store, is_exact, tmp_path, request
):
    if not is_exact:
        request.getfixturevalue("approximate")
    X, new = map(store, np.split(counts(640), [600]))
    model = nembed.LogElasticEmbedding(metric=metric, metric_params=keywords, max_iter=5).fit(X)
    assert_array_equal(model.transform(X), model.embedding_)
    model.save(tmp_path / "model")
    for copy in (nembed.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.transform(new), model.transform(new))
    assert model.inverse_transform(model.embedding_[:3]).shape == (3, WIDTH)
    assert model.extend(new).embedding_.shape == (640, 2)


@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming", "chebyshev"])
def test_any_form_of_the_same_sets_gives_the_same_graph_in_silence(metric):
    X = counts(300) > 0
    wanted = nembed.Affinities.from_data(X, metric=metric).matrix
    rows, columns = np.nonzero(np.ones_like(X))
    halves = np.tile(X.ravel() / 2, 2), (np.tile(rows, 2), np.tile(columns, 2))
    forms = [sparse.csc_matrix, sparse.lil_array, sparse.dok_array, sparse.bsr_array]
    for each in (*(form(X) for form in forms), sparse.coo_array(halves), np.uint8(X), np.half(X)):
        assert abs(nembed.Affinities.from_data(each, metric=metric).matrix - wanted).max() < 1e-6


def test_empty_sets_are_equal_and_far_from_all_others():
    X = counts(100) > 0
    X[[3, 50]] = False
    built = searched(X, "jaccard")
    assert built.search.originals[50] == 3 and (built.neighbors.distances[50] == 1).all()


def test_new_rows_may_hold_more_than_bits_under_the_hamming_distance():
    X, new = counts(200) > 0, counts(10, seed=1)
    found = searched(X, "hamming").search.query(new, 1)
    assert_allclose(found.distances[:, 0], distances(new, X, "hamming").min(axis=1))


@pytest.mark.parametrize(
    ("given", "keywords", "usual", "usual_keywords"),
    [
        ("tanimoto", {}, "jaccard", {}),
        ("taxicab", {}, "manhattan", {}),
        ("linfty", {}, "chebyshev", {}),
        ("minkowski", {"p": np.inf}, "chebyshev", {}),
        ("minkowski", {}, "euclidean", {}),
        ("standardised_euclidean", {"sigma": WEIGHTS}, "seuclidean", {"V": WEIGHTS}),
        ("wminkowski", {"w": 1 / WEIGHTS}, "seuclidean", {"V": WEIGHTS}),
        ("mahalanobis", {"vinv": np.diag(1 / WEIGHTS)}, "seuclidean", {"V": WEIGHTS}),
        ("mahalanobis", {"V": np.diag(WEIGHTS)}, "seuclidean", {"V": WEIGHTS}),
    ],
)
def test_synonyms(given, keywords, usual, usual_keywords):
    X = counts(200)
    found, wanted = searched(X, given, **keywords), searched(X, usual, **usual_keywords)
    assert_allclose(found.neighbors.distances, wanted.neighbors.distances, rtol=1e-5)


@each_store
@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_variances_come_from_the_training_rows_whatever_their_units(metric, store, rng):
    X = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5))
    keywords = (
        {"V": X.var(0, ddof=1)} if metric == "seuclidean" else {"VI": np.linalg.inv(np.cov(X.T))}
    )
    wanted = np.sort(distances(X[:9] + 1, X, metric, **keywords))[:, :4]

    def in_other_units(rows):
        return store(np.column_stack([rows * [1e-9, 1, 1e9, 3, 1], np.full(len(rows), 0.1)]))

    found = searched(in_other_units(X), metric).search.query(in_other_units(X[:9] + 1), 4)
    assert_allclose(found.distances, wanted, rtol=1e-5)


@pytest.mark.parametrize("west", [-np.pi, 0])
def test_the_haversine_distance_across_the_date_line(west, rng):
    X = np.column_stack(
        [rng.uniform(-0.3, 0.3, 600), rng.uniform(-0.3, 0.3, 600) % (2 * np.pi) + west]
    )
    built = searched(X, "haversine")
    wanted = np.sort(distances(X, X, "haversine"))[:, 1:16]
    assert_allclose(built.neighbors.distances, wanted, rtol=1e-3)
    model = nembed.LogElasticEmbedding(metric="haversine", random_state=0).fit(X)
    back = model.inverse_transform(model.embedding_)
    assert np.degrees(distances(back, X, "haversine").diagonal()).max() < 3
    assert west <= back[:, 1].min() and back[:, 1].max() <= west + 2 * np.pi


@each_store
@pytest.mark.parametrize(
    ("place", "message"), [([52, 4], "52.* latitude"), ([1, 104], "104.* lon")]
)
def test_degrees_are_refused(place, message, store):
    with pytest.raises(ValueError, match=message):
        searched(store(np.array([[0.0, 0], place])), "haversine", k=1)
    fitted = nembed.NeighborsTransformer(n_neighbors=1, metric="haversine").fit(store(np.eye(2)))
    with pytest.raises(ValueError, match=message):
        fitted.transform([place])


def test_a_function_may_also_return_its_gradient(rng):
    X, new = rng.normal(size=(2, 60, 3))

    def with_gradient(a, b, power):
        return np.sum(np.abs(a - b) ** power), np.sign(a - b)

    keywords = {"metric": with_gradient, "metric_params": {"power": 1}}
    found = searched(X, with_gradient, power=1).search.query(new, 4)
    assert_allclose(found.distances, np.sort(distances(new, X, "manhattan"))[:, :4])
    Z = nembed.embed(X, random_state=0, **keywords)
    assert nembed.quality(X, Z, **keywords) == nembed.quality(X, Z, metric="manhattan")


@pytest.mark.parametrize(
    ("metric", "keywords", "message"),
    [
        ("tanimot", None, "Did you mean 'tanimoto'"),
        ("poincare", None, "no metric 'poincare'. Pass a function"),
        ("haversine", None, "2 columns"),
        ("hellinger", None, r"X\[0, 1\] is -1"),
        ("minkowski", {"p": 0}, "p must be a number above 0"),
        ("seuclidean", {"V": [1, 2]}, r"'V'\] must have the shape \(3,\)"),
        ("seuclidean", {"V": [1, np.nan, 1]}, r"'V'\]\[1\] is NaN"),
        ("mahalanobis", {"VI": -np.eye(3)}, "positive semi-definite"),
        ("manhattan", [1], "must be a dict"),
        ("canberra", {"q": 1}, "does not take the metric_params q"),
    ],
)
def test_bad_metrics_are_named(metric, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nembed.embed([[0, -1, 2], [1, 1, 1], [3, 0, 1]], metric=metric, metric_params=keywords)


@each_store
@pytest.mark.parametrize(
    ("metric", "keywords"),
    [*METRICS[:3], *METRICS[5:12], ("cosine", {}), ("correlation", {}), ("jaccard", {})],
)
def test_quality_takes_every_metric(metric, keywords, store, rng):
    X = counts(300) * rng.uniform(0.9, 1.1, (300, WIDTH))
    Z, wanted = X[:, :2] + X[:, 2:4] + rng.random((300, 2)), distances(X, X, metric, **keywords)
    scores = nembed.quality(store(X), Z, metric=metric, metric_params=keywords)
    assert scores == pytest.approx(nembed.quality(wanted, Z, metric="precomputed"), abs=0.01)
    in_data = np.argsort(wanted - np.eye(300), axis=1)[:, 1:11]
    kept = (in_data[:, :, None] == reference.neighbors(Z, 10)[0][:, None]).any(axis=2).mean()
    has_ties = metric in ("jaccard", "chebyshev")
    assert scores["recall"] == pytest.approx(kept, abs=0.01 if has_ties else 1e-9)


def test_quality_takes_functions_and_partly_known_distances(rng):
    X = rng.normal(size=(60, 3))
    Z, known = X[:, :2], distances(X, X, "manhattan")
    wanted = nembed.quality(X, Z, metric="manhattan")
    assert nembed.quality(X, Z, metric=lambda a, b: np.abs(a - b).sum()) == wanted
    assert nembed.quality(np.triu(known), Z, metric="precomputed") == wanted
    nearest = sparse.csr_array(known * (known <= np.sort(known)[:, [12]]))
    local = {name: wanted[name] for name in ("recall", "tears")}
    found = nembed.quality(nearest, Z, metric="precomputed")
    assert found == local | {"breaks": found["breaks"]}


@each_store
def test_empty_texts_do_not_spoil_the_quality_under_the_cosine(store, rng):
    X = words(1500, rng).toarray()
    Z = nembed.embed(sparse.csr_array(X), metric="cosine", random_state=0)
    plain = nembed.quality(store(X), Z, metric="cosine")["recall"]
    X, Z = np.vstack([X, 0 * X[:15]]), np.vstack([Z, Z[:15] * 0 + 2 * Z.max()])
    assert nembed.quality(store(X), Z, metric="cosine")["recall"] == pytest.approx(plain, abs=0.015)


def test_the_axes_of_wide_data_are_orthonormal_and_hold_its_variance(rng):
    X = (rng.normal(size=(60, 5)) * [1e4, 9, 3, 2, 1] @ rng.normal(size=(5, 9000))).astype("f4")
    pca = fit_pca(kernels.rows(X), 16, rng)
    assert_allclose(pca.axes @ pca.axes.T, np.eye(16), atol=1e-5)
    scores = pca(kernels.rows(X))[0]
    assert_allclose(distances(scores, scores), distances(X, X), rtol=1e-3)


def test_bits_that_are_still_packed_are_refused(rng):
    with pytest.raises(ValueError, match="unpackbits"):
        searched(np.packbits(rng.random((200, 512)) < 0.03, axis=1), "tanimoto")
    for counts in (rng.poisson(0.3, (200, 64)), rng.integers(256, size=(200, 64))):
        searched(counts.astype(np.uint8), "tanimoto")
