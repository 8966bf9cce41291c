import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from nembed._backends.cpu import CPU
from nembed._backends.graph import Graph
from nembed._backends.interface import LOGARITHMIC, QUADRATIC
from nembed._backends.native import kernels
from nembed._utils.sparse import csr_arrays


@pytest.fixture
def edges(rng):
    ids = rng.integers(701, size=(701, 9), dtype=np.int32)
    ids[:300, 0] = 5  # a hub
    return ids, rng.uniform(size=ids.shape).astype("f4")


@pytest.mark.parametrize("scale", [1, 1e-150, 1e150])
def test_entropic_weights(scale, rng):
    distances = rng.uniform(1, 3, (37, 20))
    found = kernels.entropic_weights(distances * scale, 7)
    assert_allclose(found, reference.entropic_weights(distances, 7), atol=1e-4)


def test_entropic_weights_of_ties_and_missing_neighbours():
    distances = np.array([[2, 2, 2, 2], [0, 0, 0, 1], [1, np.inf, np.inf, np.inf], [np.inf] * 4])
    wanted = [[0.25] * 4, [1 / 3, 1 / 3, 1 / 3, 0], [1, 0, 0, 0], [0] * 4]
    assert_allclose(kernels.entropic_weights(distances, 2), wanted, atol=1e-6)


def test_symmetrize(edges):
    ids, weights = edges
    wanted = reference.symmetrized(ids[:, 1:], weights[:, 1:])
    ids[:, 0] = -1
    matrix = CPU.symmetrized(ids, weights)
    assert matrix.has_canonical_format
    assert_allclose(matrix.toarray(), wanted, rtol=1e-6)


def test_strongest_edges(edges):
    matrix = CPU.symmetrized(*edges)
    ids, weights = kernels.strongest_edges(*csr_arrays(matrix), 12)
    assert_array_equal(weights, -np.sort(-matrix.toarray(), axis=1)[:, :12])
    assert_array_equal(weights, np.take_along_axis(matrix.toarray(), ids, axis=1) * (ids >= 0))


def test_contraction_keeps_the_heaviest_edges_and_the_whole_weight(edges, rng):
    matrix = CPU.symmetrized(*edges)
    groups = rng.integers(60, size=701, dtype=np.int32)
    members = np.eye(61)[groups]
    merged = members.T @ matrix.toarray() @ members
    np.fill_diagonal(merged, 0)
    ids, weights = kernels.contract(*csr_arrays(matrix), groups, groups, 0, 61, 4)
    assert_array_equal(ids[:60], np.argsort(-merged, axis=1)[:60, :4])
    assert_allclose(weights.sum(axis=1), merged.sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("dimension", [1, 2, 3, 5])
@pytest.mark.parametrize("logarithmic", [False, True])
def test_attraction(dimension, logarithmic, edges, rng):
    graph = Graph(CPU, CPU.symmetrized(*edges), rng.permutation(701).astype(np.int32))
    points = (3 * rng.normal(size=(701, dimension))).astype("f4")
    W, squared = graph.ordered_matrix().toarray(), reference.squared_distances(points)
    slopes = W / (1 + squared) if logarithmic else W
    energy, gradient, stiffness = graph.attraction.evaluate(
        points, LOGARITHMIC if logarithmic else QUADRATIC
    )
    assert_allclose(energy, (W * (np.log1p(squared) if logarithmic else squared)).sum(), rtol=1e-6)
    assert_allclose(stiffness, 4 * slopes.sum(axis=1), rtol=1e-5)
    wanted = 4 * (slopes.sum(axis=1)[:, None] * points - slopes @ points)
    assert_allclose(gradient, wanted, rtol=1e-4, atol=1e-4)


def test_indices_out_of_range_are_refused(edges):
    ids, weights = edges
    starts, columns, values = csr_arrays(CPU.symmetrized(ids, weights))
    order = np.arange(701, dtype=np.int32)
    with pytest.raises(ValueError, match="out of range"):
        kernels.symmetrize(ids + 1, weights)
    with pytest.raises(ValueError, match="out of range"):
        kernels.Attraction(starts, columns + 1, values, order, order, 0)
    with pytest.raises(ValueError, match="repeats"):
        kernels.Attraction(starts, columns, values, order, order // 2, 0)
    with pytest.raises(ValueError, match="starts"):
        kernels.Attraction(starts[::-1].copy(), columns, values, order, order, 0)
