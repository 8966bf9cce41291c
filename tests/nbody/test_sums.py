import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nembed
from nembed.nbody import sums

BOUNDED = ["fgt", "grid", "auto"]
METHODS = ["exact", "barnes_hut", *BOUNDED]


def error(sources, targets=None, weights=None, wanted=None, **keywords):
    S, Sx = sums(sources, targets, weights, **keywords)
    force = (sources if targets is None else targets) * S[:, None] - Sx
    return reference.field_error((S, force), wanted or reference.field(sources, targets, weights))


def make_map(kind, dimension, digits):
    rng = np.random.default_rng(dimension)
    if kind == "uniform":
        return rng.uniform(0, 500 ** (1 / dimension), (2000, dimension))
    if kind == "clustered":
        widths = rng.choice([0, 0.03, 1], 8)[np.arange(2000) % 8, None]
        return np.tile(rng.uniform(0, 12, (8, dimension)), (250, 1)) + widths * rng.normal(
            size=(2000, dimension)
        )
    return (
        nembed.ElasticEmbedding(dimension, repulsion=0.05, max_iter=20, random_state=0)
        .fit_transform(digits[0])
        .astype(float)
    )


@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize("kind", ["uniform", "clustered", "fitted"])
def test_the_error_follows_the_tolerance(kind, dimension, digits, rng):
    points = make_map(kind, dimension, digits)
    targets = points[::4] + rng.normal(size=points[::4].shape)
    for arguments in [(points, None, None), (points, targets, rng.normal(size=len(points)))]:
        wanted = reference.field(*arguments)
        for method in BOUNDED:
            for tol in 10.0 ** -np.arange(2, 7):
                assert error(*arguments, wanted, method=method, tol=tol) <= tol, (method, tol)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_barnes_hut_improves_with_theta_and_is_exact_at_zero(dimension, digits):
    points = make_map("fitted", dimension, digits)
    errors = [error(points, theta=theta) for theta in (2, 1, 0.5, 0.2, 0.05, 0)]
    assert np.all(np.diff(errors) < 0)
    assert errors[-1] < 1e-13


def test_the_transform_improves_with_its_order(rng):
    points = rng.normal(size=(1500, 2))
    errors = [error(points, order=order) for order in (1, 2, 4, 7, 10, 16)]
    assert np.all(np.diff(errors) < 0)
    assert errors[-1] < 1e-11
    assert error(points, order=4, box_ratio=0.2) < errors[2] / 10
    assert error(points, order=10, reach=1) > 0.01
    assert error(points, order=1, min_points=10**6, reach=12) < 1e-12


@pytest.mark.parametrize("method", BOUNDED)
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_coincident_points_at_the_worst_places(method, dimension):
    for place in np.linspace(0, 0.75, 7):
        # The far point pins the lattice, so that the crowd moves across a box.
        points = np.vstack(
            [np.full((200, dimension), place), np.full((2, dimension), [[20], [-20]])]
        )
        assert error(points, method=method, tol=1e-3) <= 1e-3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("far", [1e6, 1e15, 1e300])
def test_a_far_outlier(method, far, rng):
    points = np.vstack([rng.normal(size=(800, 2)), [[far, -far]]])
    S, Sx = sums(points, method=method, tol=1e-5)
    assert_allclose(S[:-1], reference.field(points[:-1])[0], rtol=2e-3, atol=2e-3)
    assert_allclose([S[-1], *Sx[-1]], [1, far, -far], rtol=1e-5)


@pytest.mark.parametrize("method", BOUNDED)
def test_a_map_far_from_the_origin(method, rng):
    assert error(3 * rng.normal(size=(1000, 2)) + [1e8, -3e7], method=method, tol=1e-5) <= 1e-5


@pytest.mark.parametrize("method", BOUNDED)
@pytest.mark.parametrize("gap", [2, 4, 7, 20])
def test_targets_away_from_every_source(method, gap, rng):
    sources, targets = (
        rng.uniform(size=(900, 2)),
        rng.uniform(size=(700, 2)) + np.array([1 + gap, 0]),
    )
    assert error(sources, targets, method=method) <= 1e-3


@pytest.mark.parametrize("method", BOUNDED)
def test_weights_that_nearly_cancel(method, rng):
    half = rng.normal(size=(600, 2))
    sources, weights = np.vstack([half, half + 1e-5]), np.repeat([1e200, -1e200], 600)
    assert error(sources, None, weights, method=method) <= 1e-3


@pytest.mark.parametrize("method", METHODS)
def test_empty_sets_and_a_line(method):
    S, Sx = sums(np.empty((0, 2)), np.ones((3, 2)), method=method)
    assert_array_equal(np.column_stack([S, Sx]), np.zeros((3, 3)))
    assert sums(np.ones((3, 2)), np.empty((0, 2)), method=method)[1].shape == (0, 2)
    assert_allclose(sums([0, 1], method=method)[0], 1 + np.exp(-1), rtol=1e-3)


def test_more_than_three_dimensions(rng):
    assert error(rng.normal(size=(300, 7))) < 1e-13


@given(
    seed=st.integers(0, 2**16),
    size=st.integers(1, 300),
    dimension=st.integers(1, 3),
    width=st.sampled_from([0, 1e-3, 0.5, 3]),
    method=st.sampled_from(BOUNDED),
    tol=st.sampled_from([1e-1, 1e-3, 1e-5]),
    weighted=st.booleans(),
    separate=st.booleans(),
)
def test_any_points_stay_within_the_tolerance(
    seed, size, dimension, width, method, tol, weighted, separate
):
    rng = np.random.default_rng(seed)
    sources = width * rng.standard_t(3, (size, dimension))
    targets = 2 * rng.normal(size=(rng.integers(1, 40), dimension)) if separate else None
    weights = rng.standard_cauchy(size) if weighted else None
    assert error(sources, targets, weights, method=method, tol=tol) <= tol


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sources": [[0, 1], [2, np.nan]]}, r"sources\[1, 1\] is NaN"),
        ({"targets": [[np.inf, 0]]}, r"targets\[0, 0\] is infinite"),
        ({"weights": [1, np.nan]}, r"weights\[1\] is NaN"),
        ({"weights": [1]}, "one number for each of 2"),
        ({"targets": [[1, 2, 3]]}, "3 dimensions"),
        ({"sources": np.ones((2, 4)), "method": "fgt"}, "Use 'auto' or 'exact'"),
        ({"method": "barneshut"}, "Did you mean 'barnes_hut'"),
        ({"method": "grid", "theta": 0.5}, "theta belongs to"),
        ({"theta": 0.5, "order": 4}, "order belongs to"),
        ({"reach": 3}, "only together with order"),
        ({"order": 31}, "from 1 to 30"),
        ({"tol": 0}, "tol must be"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        sums(**{"sources": np.eye(2), **keywords})
