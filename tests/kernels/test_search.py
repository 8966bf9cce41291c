import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from nembed._native import kernels


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize(("features", "axes"), [(1, 1), (37, 5), (80, 45)])
def test_projection(dtype, features, axes, rng):
    data = rng.integers(256, size=(203, features)).astype(dtype)
    centre, basis = (
        rng.normal(size=features).astype("f4"),
        rng.normal(size=(axes, features)).astype("f4"),
    )
    projected, squared = kernels.project(data, 0.5, centre, basis)
    centred = data / 2.0 - centre.astype(float)
    assert_allclose(projected, centred @ basis.T, rtol=1e-4, atol=1e-3)
    assert_allclose(squared, (centred**2).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("k", [1, 10, 90, 700])
@pytest.mark.parametrize("features", [2, 33])
def test_lists_give_the_nearest_of_those_probed_with_ties_by_number(k, features, rng):
    # Small integers keep every distance exact, and make many ties.
    points, queries, centres = (
        rng.integers(4, size=(n, features)).astype("f4") for n in (1500, 75, 7)
    )
    lists = rng.integers(6, size=1500, dtype=np.int32)
    penalties = rng.choice([0, 2, np.inf], 1500).astype("f4")
    probes = rng.permuted(np.tile(np.arange(7, dtype=np.int32), (75, 1)), axis=1)[:, :4].copy()
    ids, squared = kernels.ListIndex(points, penalties, lists, centres).search(queries, probes, k)

    scores = reference.squared_distances(queries, points) + penalties
    scores[~(lists == probes[:, :, None]).any(axis=1)] = np.inf
    wanted = np.sort(scores, axis=1)[:, :k]
    assert_array_equal(squared, wanted)
    assert_array_equal(
        ids, np.where(wanted < np.inf, np.argsort(scores, axis=1, kind="stable")[:, :k], -1)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_rerank(dtype, rng):
    points = rng.integers(200, size=(400, 41)).astype(dtype)
    queries = rng.integers(200, size=(30, 41)).astype("f4")
    chosen = rng.integers(30, size=150, dtype=np.int32)
    candidates = np.array([rng.permutation(400)[:23] for _ in chosen], np.int32)
    candidates[::2, 3:] = -1
    ids, squared = kernels.rerank(queries, points, 2, candidates, chosen, 5)

    scores = 4 * reference.squared_distances(queries[chosen], points)
    measured = np.where(candidates < 0, np.inf, np.take_along_axis(scores, candidates, axis=1))
    assert_array_equal(squared, np.sort(measured, axis=1)[:, :5])
    assert_array_equal(squared, np.where(ids < 0, np.inf, np.take_along_axis(scores, ids, axis=1)))


@pytest.mark.parametrize("value", [-9, np.inf, np.nan])
def test_largest_magnitude(value, rng):
    data = rng.uniform(-1, 1, (1001, 77)).astype("f4")
    data[1000, 76] = value
    assert_array_equal(kernels.largest_magnitude(data), abs(value))
