import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nembed._affinities.neighbors.rows import READABLE_TYPES
from nembed._backends.cpu import CPU
from nembed._backends.native import kernels
from nembed._utils.sparse import csr_arrays


def every(rows):
    return np.arange(len(rows), dtype=np.int32)


@pytest.mark.parametrize("dtype", READABLE_TYPES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_rows_of_every_type_dense_and_sparse(dtype, metric, rng):
    data = (
        rng.uniform(-100 * (dtype.kind != "u"), 100, (50, 77)) * (rng.random((50, 77)) < 0.5)
    ).astype(dtype)
    wanted = reference.encoded(data, metric) * (0.5 if metric == "euclidean" else 1)
    for given in [data] if dtype == "f2" else [data, sparse.csr_array(data)]:
        assert_allclose(CPU.rows(given, metric, 0.5).take(every(data)), wanted, atol=1e-5)
    moved = CPU.rows(data, "euclidean", 2, np.arange(77.0)).take(every(data))
    assert_allclose(moved, 2.0 * data - np.arange(77), rtol=1e-6)


def test_every_half_is_read_as_numpy_reads_it():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = halves[None, np.isfinite(halves)]
    assert_array_equal(CPU.rows(finite).take(every(finite)), finite)


def test_directions_ignore_each_rows_scale_and_a_row_of_zeros_is_near_none(rng):
    data = rng.uniform(size=(4, 200))
    rows = CPU.rows(data * [[1e-300], [1e300], [1], [0]], "cosine").take(every(data))
    assert_allclose(rows[:3], reference.encoded(data, "cosine")[:3], rtol=1e-5)
    assert reference.squared_distances(rows)[3, :3].min() > 1.5


@pytest.mark.parametrize(("features", "axes"), [(1, 1), (37, 5), (80, 45)])
def test_projection(features, axes, rng):
    data = rng.integers(256, size=(203, features), dtype=np.uint8)
    centre, basis = (rng.normal(size=shape).astype("f4") for shape in (features, (axes, features)))
    projected, squared = CPU.to_basis(CPU.rows(data, factor=0.5), centre, basis)
    centred = data / 2.0 - centre.astype(float)
    assert_allclose(projected, centred @ basis.T, rtol=1e-4, atol=1e-3)
    assert_allclose(squared, (centred**2).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("k", [1, 10, 90, 700])
@pytest.mark.parametrize("features", [2, 33])
@pytest.mark.parametrize("quantized", [False, True])
def test_the_index_gives_the_nearest_of_those_probed_with_ties_by_number(
    k, features, quantized, rng
):
    # Small integers keep every distance exact, and make many ties. A last feature that is as large
    # as the bytes can hold makes their step 1.
    points, queries, centres = (
        np.column_stack([rng.integers(4, size=(n, features)), np.full(n, last)]).astype("f4")
        for n, last in ((1500, 127), (75, 63), (7, 0))
    )
    lists = rng.integers(-1, 6, size=1500, dtype=np.int32)
    probes = rng.permuted(np.tile(np.arange(-1, 7, dtype=np.int32), (75, 1)), axis=1)[:, :4].copy()
    chosen = every(queries)[::-1].copy()
    index = CPU.ivf_index(CPU.rows(points), lists, centres, quantized)
    ids, squared = index.search(CPU.rows(queries), chosen, probes, k)

    scores = reference.squared_distances(queries[chosen], points)
    scores[~(lists == probes[:, :, None]).any(axis=1) | (lists < 0)] = np.inf
    wanted = np.sort(scores, axis=1)[:, :k]
    assert_array_equal(squared, wanted)
    assert_array_equal(
        ids, np.where(wanted < np.inf, np.argsort(scores, axis=1, kind="stable")[:, :k], -1)
    )


def test_bytes_round_distances_by_under_a_hundredth(rng):
    points = rng.normal(size=(500, 100)).astype("f4")
    home = np.zeros((500, 1), np.int32)
    index = CPU.ivf_index(CPU.rows(points), home, np.zeros((1, 100), "f4"), True)
    ids, squared = index.search(CPU.rows(points), every(points), home, 50)
    wanted = np.take_along_axis(reference.squared_distances(points), ids, axis=1)
    assert_allclose(squared[:, 1:], wanted[:, 1:], rtol=0.02)
    assert np.median(np.abs(squared[:, 1:] / wanted[:, 1:] - 1)) < 0.005


@pytest.mark.parametrize("features", [41, 300])
def test_rerank(features, rng):
    points = rng.integers(50, size=(400, features), dtype=np.uint8)
    queries = rng.integers(50, size=(30, features)).astype("f4")
    chosen = rng.integers(30, size=150, dtype=np.int32)
    candidates = np.array([rng.permutation(400)[:23] for _ in chosen], np.int32)
    candidates[::2, 3:] = -1
    ids, squared = CPU.rerank(CPU.rows(queries), chosen, CPU.rows(points), candidates, 5)

    scores = reference.squared_distances(queries[chosen], points)
    measured = np.where(candidates < 0, np.inf, np.take_along_axis(scores, candidates, axis=1))
    assert_array_equal(squared, np.sort(measured, axis=1)[:, :5])
    assert_array_equal(squared, np.where(ids < 0, np.inf, np.take_along_axis(scores, ids, axis=1)))
    assert_array_equal(kernels.keep_nearest(candidates, measured.astype("f4"), 5), (ids, squared))


def test_the_sparse_search(rng):
    points, queries = (
        sparse.random_array((n, 90), density=0.1, format="csr", dtype="f4", rng=rng)
        for n in (333, 40)
    )
    lengths = np.where(np.arange(333) % 7, (points * points).sum(axis=1), np.inf).astype("f4")
    arrays = map(csr_arrays, (queries, points, points.T.tocsr()))
    ids, squared = kernels.search_sparse(*arrays, lengths, 12)
    scores = (
        reference.squared_distances(queries.toarray(), points.toarray()) + (lengths == np.inf) * 1e9
    )
    assert_array_equal(ids, np.argsort(scores, axis=1, kind="stable")[:, :12])
    assert_allclose(squared, np.sort(scores, axis=1)[:, :12], rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("value", [-9, np.inf, np.nan])
def test_largest_magnitude(value, dtype, rng):
    data = rng.uniform(-1, 1, (1001, 77)).astype(dtype)
    data[1000, 76] = value
    assert_array_equal(CPU.largest_magnitude(data), abs(value))
