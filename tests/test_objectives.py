from functools import partial

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

from nembed import Affinities
from nembed._backend import CPU
from nembed._graph import Graph
from nembed._objectives.elastic import Elastic, LogElastic
from nembed._objectives.scene import Bodies, Scene
from nembed.nbody._accuracy import method_at

SIZE = 40
ACCURACIES = {"exact": 0, "barnes_hut": 0.01, "fgt": 10, "grid": 1e-5}
MASSES = np.linspace(1, 4, SIZE, dtype=np.float32)


@pytest.fixture(scope="module")
def W():
    return Affinities.from_data(reference.blobs(SIZE, 5, apart=2)[0], perplexity=4).matrix


def check(objective, formula, W, method, dimension, masses=None, pair_weights=None):
    points = np.random.default_rng(1).normal(size=(SIZE, dimension)).astype("f4")
    bodies = Bodies(
        SIZE,
        float(W.sum()),
        masses,
        None if masses is None else 1 / masses,
        np.zeros(SIZE, "f4"),
        pair_weights,
    )
    graph = Graph(CPU, W, np.arange(SIZE, dtype=np.int32))
    found = Scene(graph, bodies, method_at(method, ACCURACIES[method], dimension)).evaluate(
        objective, points
    )
    formula = partial(formula, W=W.toarray())
    assert_allclose(found.value, formula(points), rtol=2e-5)
    gradient = reference.finite_differences(formula, points)
    assert_allclose(found.gradient, gradient, atol=1e-4 * np.abs(gradient).max())


@pytest.mark.parametrize("method", ACCURACIES)
@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize(
    ("objective", "formula"),
    [
        (Elastic(0.3), partial(reference.elastic, repulsion=0.3)),
        (LogElastic(0.3, None), partial(reference.log_elastic, repulsion=0.3, halo=None)),
        (LogElastic(0.3, 2), partial(reference.log_elastic, repulsion=0.3, halo=2)),
    ],
)
def test_gradients_match_finite_differences(objective, formula, W, method, dimension):
    check(objective, formula, W, method, dimension)


def test_a_weight_for_each_pair(W, rng):
    weights = rng.uniform(size=(SIZE, SIZE)).astype("f4")
    weights += weights.T
    formula = partial(reference.elastic, repulsion=0.3, repulsive_weights=weights)
    check(Elastic(0.3), formula, W, "exact", 5, pair_weights=weights)


def test_points_that_stand_for_several_rows(W):
    formula = partial(reference.elastic, repulsion=0.3, repulsive_weights=np.outer(MASSES, MASSES))
    check(Elastic(0.3), formula, W, "grid", 2, masses=MASSES)
