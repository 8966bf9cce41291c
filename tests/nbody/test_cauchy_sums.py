import numpy as np
import pytest
import reference

from nembed.nbody import _cauchy, sums


def error(sources, targets=None, weights=None, **keywords):
    S, Sx = sums(sources, targets, weights, "cauchy", **keywords)
    force = (sources if targets is None else targets) * S[:, None] - Sx
    return reference.field_error(
        (S, force), reference.field(sources, targets, weights, reference.cauchy)
    )


@pytest.mark.parametrize("method", ["grid", "auto"])
@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6])
def test_the_error_follows_the_tolerance(method, dimension, tol, rng):
    points = reference.blobs(600, dimension, apart=3)[0]
    assert error(points, method=method, tol=tol) <= tol
    assert error(points, points[:99] + 2, rng.normal(size=600), method=method, tol=tol) <= tol


@pytest.mark.parametrize("far", [1e3, 1e9])
@pytest.mark.parametrize("tol", [1e-2, 1e-5])
def test_outliers_and_far_targets_need_no_sum_over_all_pairs(far, tol, rng, monkeypatch):
    monkeypatch.setattr(_cauchy, "_EXACT", None)
    points = 3 * rng.normal(size=(500, 2))
    assert error(np.vstack([points, [[far, far]]]), method="grid", tol=tol) <= tol
    assert error(points + far, method="grid", tol=tol) <= tol


def test_targets_far_from_every_source(rng):
    points = rng.normal(size=(500, 2))
    assert error(points, points + 300, method="grid") <= 1e-3


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_barnes_hut_improves_with_theta_and_is_exact_at_zero(dimension, rng):
    points = 5 * rng.normal(size=(1500, dimension))
    errors = [error(points, theta=theta) for theta in (1, 0.5, 0.2, 0)]
    assert np.all(np.diff(errors) < 0)
    assert errors[-1] < 1e-13


def test_any_dimension_and_no_transform(rng):
    assert error(rng.normal(size=(200, 6))) < 1e-13
    with pytest.raises(ValueError, match="'fgt' does not exist for the cauchy kernel"):
        sums(np.eye(2), kernel="cauchy", order=4)
