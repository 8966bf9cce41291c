import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from nembed._backends.cpu import CPU
from nembed._backends.graph import Graph
from nembed._backends.interface import LOGARITHMIC, QUADRATIC, AttractionShape, UmapKernel
from nembed.nbody._accuracy import method_at
from nembed.nbody._sampled import Sampled


def every(rows):
    return np.arange(len(rows), dtype=np.int32)


def wanted_field(sources, targets, weights, kernel):
    if kernel == "gaussian":
        return reference.field(sources, targets, weights)
    value = reference.field(sources, targets, weights, reference.cauchy)[0]
    return value, reference.field(sources, targets, weights, lambda d: reference.cauchy(d) ** 2)[1]


@pytest.mark.parametrize(("dimension", "dtype"), [(2, "f4"), (3, "f4"), (1, "f8")])
@pytest.mark.parametrize(
    ("name", "accuracy", "kernel", "error"),
    [
        ("exact", 0, "gaussian", 1e-5),
        ("exact", 0, "cauchy", 1e-5),
        ("barnes_hut", 0, "gaussian", 1e-5),
        ("barnes_hut", 0.3, "gaussian", 1e-2),
        ("barnes_hut", 0.3, "cauchy", 1e-2),
        ("fgt", 6, "gaussian", 1e-3),
        ("grid", 1e-3, "gaussian", 1e-3),
        ("grid", 4e-3, "cauchy", 4e-3),
    ],
)
def test_fields(gpu, name, accuracy, kernel, error, dimension, dtype, rng):
    sources = rng.uniform(-3, 3, (1100, dimension)).astype(dtype)
    targets = rng.uniform(-2.5, 2.5, (150, dimension)).astype(dtype)
    weights = rng.uniform(size=1100).astype(dtype)
    method = method_at(name, accuracy, dimension, kernel)
    for at, charges in [(None, None), (targets, weights)]:
        on_gpu = [None if each is None else gpu.to_device(each) for each in (sources, charges, at)]
        found, again = (
            [part.get() for part in method.field(gpu, *on_gpu[:2]).evaluate(on_gpu[2])]
            for _ in range(2)
        )
        assert reference.field_error(found, wanted_field(sources, at, charges, kernel)) < error
        assert_array_equal(found[1], again[1])


def test_a_ladder_of_gaussians(gpu, rng):
    sources, targets = (9 * rng.normal(size=(size, 2)).astype("f4") for size in (500, 50))
    method = method_at("grid", 1e-3, 2).with_rungs((1, 0.2, 0.05))
    field, wanted = method.field(gpu, gpu.to_device(sources)), method.field(CPU, sources)
    for at in (None, 3 * targets):
        found = [part.get() for part in field.evaluate(None if at is None else gpu.to_device(at))]
        assert reference.field_error(found, wanted.evaluate(at)) < 1e-3


@pytest.mark.parametrize(("name", "accuracy"), [("grid", 1e-3), ("fgt", 6), ("barnes_hut", 0)])
def test_far_points_cost_no_memory(gpu, name, accuracy, rng):
    points = rng.normal(size=(600, 2)).astype("f4")
    points[:3] += [[1e5, 1e5], [1e5, 1e5], [-1e6, 0]]
    found = method_at(name, accuracy, 2).field(gpu, gpu.to_device(points)).evaluate()
    wanted = reference.field(points)
    assert reference.field_error([part.get() for part in found], wanted) < 1e-3
    assert_allclose(found[0].get()[:3], wanted[0][:3], rtol=1e-4)


def test_all_pairs_in_many_dimensions_with_a_weight_each(gpu, rng):
    points, weights = (rng.uniform(0, 0.3, shape).astype("f4") for shape in [(200, 40), (200, 200)])
    found = gpu.pair_weighted_sums(gpu.to_device(points), gpu.to_device(weights))
    wanted = reference.field(points, None, weights)
    assert reference.field_error([part.get() for part in found], wanted) < 1e-5


@pytest.mark.parametrize("kernel", ["gaussian", "cauchy", UmapKernel(1.58, 0.9, 0.3)], ids=str)
def test_sampled_sums(gpu, kernel, rng):
    points, weights = rng.normal(size=(300, 5)).astype("f4"), rng.uniform(1, 2, 300).astype("f4")
    method = Sampled(kernel, 12, draw=3)
    found = method.field(gpu, gpu.to_device(points), gpu.to_device(weights)).evaluate()
    shares = reference.sampled_shares(300, *method.shifts(300))
    wanted = reference.kernel_field(points, weights, kernel, shares)
    assert reference.field_error([part.get() for part in found], wanted) < 1e-4


def test_fuzzy_weights(gpu, rng):
    distances = np.sort(rng.uniform(1, 3, (37, 14)))
    found = gpu.fuzzy_weights(distances, 1.5, 3.9)
    assert_allclose(found, reference.fuzzy_weights(distances, 3.9, 1.5), atol=2e-3)


def test_vectors(gpu, rng):
    vectors, coefficients = rng.normal(size=(13, 5001, 2)).astype("f4"), rng.normal(size=13)
    on_gpu, flat = list(map(gpu.to_device, vectors)), vectors.reshape(13, -1).astype(float)
    assert_allclose(gpu.dot_products(on_gpu, on_gpu[:2]).get(), flat @ flat[:2].T)
    total = gpu.sum(on_gpu[0])
    assert_allclose(gpu.read([2.5, total]), [2.5, flat[0].sum()])
    assert_allclose(gpu.combine([total], on_gpu[:1]).get(), flat[0].sum() * vectors[0], rtol=1e-6)
    assert_allclose(gpu.combine(coefficients, on_gpu).get().ravel(), coefficients @ flat, atol=1e-5)
    lengths = np.linalg.norm(vectors[0], axis=1, keepdims=True)
    assert_allclose(
        gpu.cap_rows(on_gpu[0], 1).get(), vectors[0] / np.maximum(lengths, 1), rtol=1e-6
    )
    assert_array_equal(gpu.bounds(on_gpu[0]), [vectors[0].min(axis=0), vectors[0].max(axis=0)])


def test_the_bounds_of_a_step_hold_its_points_and_do_not_drift(gpu, rng):
    points = gpu.to_device(rng.normal(size=(500, 2)).astype("f4"))
    for factor in np.resize([1, -0.5, 2], 12).tolist():
        move = gpu.cap_rows(gpu.to_device(9 * rng.normal(size=(500, 2)).astype("f4")), 3)
        points = gpu.combine([factor, -0.5], [points, move])
        (low, high), true = gpu.bounds(points), points.get()
        gpu.read([])
        for spare in (true.min(axis=0) - low, high - true.max(axis=0)):
            assert np.all((spare >= 0) & (spare < 3.01))


@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_isolated_points(gpu, share, rng):
    points = (rng.normal(size=(300, 2)) * np.geomspace(1, 200, 300)[:, None]).astype("f4")
    given = points, rng.uniform(1, 3, 300).astype("f4"), rng.random(300) < share
    value, force = gpu.isolated_log_sums(*map(gpu.to_device, given))
    wanted = CPU.isolated_log_sums(*given)
    assert_allclose(float(value), wanted[0], rtol=1e-6)
    assert_allclose(force.get(), wanted[1], rtol=1e-4, atol=1e-3)


def test_affinities_and_attraction(gpu, rng):
    distances = rng.uniform(1, 3, (301, 9))
    ids = rng.integers(301, size=distances.shape, dtype=np.int32)
    weights = gpu.entropic_weights(distances * 1e150, 4)
    assert_allclose(weights, reference.entropic_weights(distances, 4), atol=1e-4)
    assert_allclose(
        gpu.entropic_weights(np.array([[1, np.inf], [np.inf, np.inf]]), 2), [[1, 0], [0, 0]]
    )
    wanted = reference.symmetrized(ids[:, 1:], weights[:, 1:])
    ids[:, 0] = -1
    graph = Graph(gpu, gpu.symmetrized(ids, weights), rng.permutation(every(ids)))
    assert graph.matrix.has_canonical_format
    assert_allclose(graph.matrix.toarray(), wanted, rtol=1e-6)

    points = rng.normal(size=(301, 2)).astype("f4")
    W, squared = graph.ordered_matrix().toarray(), reference.squared_distances(points)
    for shape, terms, slopes in [
        (QUADRATIC, squared, W),
        (LOGARITHMIC, np.log1p(squared), W / (1 + squared)),
        (
            AttractionShape(False, 2, 2),
            np.log1p(2 * squared**2),
            4 * W * squared / (1 + 2 * squared**2),
        ),
    ]:
        energy, gradient, stiffness = graph.attraction.evaluate(gpu.to_device(points), shape)
        assert_allclose(float(energy), (W * terms).sum(), rtol=1e-6)
        assert_allclose(stiffness.get(), 4 * slopes.sum(axis=1), rtol=1e-5)
        assert_allclose(
            gradient.get(), 4 * (slopes.sum(axis=1)[:, None] * points - slopes @ points), atol=1e-4
        )


@pytest.mark.parametrize(
    ("dtype", "metric"), [("u1", "euclidean"), ("f2", "cosine"), ("f8", "correlation")]
)
def test_rows_and_their_projection(gpu, dtype, metric, rng):
    data = rng.uniform(0, 200, (50, 150)).astype(dtype)
    rows, wanted = gpu.rows(data, metric), reference.encoded(data, metric)
    assert_allclose(rows.take(every(data)), wanted, atol=1e-6)
    assert gpu.largest_magnitude(gpu.to_device(data)) == data.max()
    centre, axes = (rng.normal(size=shape).astype("f4") for shape in (150, (7, 150)))
    coordinates, lengths = gpu.to_basis(rows, centre, axes)
    assert_allclose(coordinates.get(), (wanted - centre) @ axes.T, rtol=1e-4, atol=1e-2)
    assert_allclose(lengths.get(), np.square(wanted - centre).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("k", "width"), [(1, 37), (10, 150), (700, 37)])
def test_lists_and_rerank_with_ties_by_number(gpu, k, width, rng):
    points, queries = (rng.integers(4, size=(n, width)).astype("f4") for n in (1500, 40))
    lists = rng.integers(-1, 6, size=1500, dtype=np.int32)
    probes = rng.permuted(np.tile(np.arange(-1, 7, dtype=np.int32), (40, 1)), axis=1)[:, :4]
    chosen, rows = every(queries)[::-1], gpu.rows(points)
    ids, squared = gpu.ivf_index(rows, lists, points[:7], True).search(
        gpu.rows(queries), chosen, probes, k
    )

    scores = reference.squared_distances(queries[chosen], points)
    scores[~(lists == probes[:, :, None]).any(axis=1) | (lists < 0)] = np.inf
    assert_array_equal(squared, np.sort(scores, axis=1)[:, :k])
    assert_array_equal(
        ids, np.where(squared < np.inf, np.argsort(scores, axis=1, kind="stable")[:, :k], -1)
    )
    again = gpu.rerank(gpu.rows(queries), chosen, rows, rng.permuted(ids, axis=1), 1 + k // 2)
    assert_array_equal(again, (ids[:, : 1 + k // 2], squared[:, : 1 + k // 2]))
