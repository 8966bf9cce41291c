"""`extend` by rows of a kind that the map has not seen."""

from functools import partial

import numpy as np
import pytest
import reference

import nembed


def purity(Z, labels, rows):
    return np.mean(labels[reference.neighbors(Z, 10)[0][rows]] == labels[rows, None])


def move(old, extended):
    moves = np.linalg.norm(extended.embedding_[: len(old.embedding_)] - old.embedding_, axis=1)
    return np.median(moves) / np.ptp(old.embedding_, axis=0).max()


@pytest.mark.parametrize(
    ("estimator", "dimension", "absent"),
    [
        (nembed.LogElasticEmbedding, 2, [8]),
        (nembed.LogElasticEmbedding, 2, [0, 1, 3, 4, 5, 9]),
        (nembed.LogElasticEmbedding, 3, [9]),
        (nembed.LogElasticEmbedding, 5, [8]),
        (nembed.TSNE, 2, [8]),
        (nembed.UMAP, 2, [8]),
        (nembed.ElasticEmbedding, 2, [8]),
        (nembed.SNE, 2, [8]),
    ],
)
def test_new_classes_come_out_as_pure_as_in_a_fresh_fit(estimator, dimension, absent, digits):
    order = np.argsort(is_new := np.isin(digits[1], absent), kind="stable")
    X, labels, is_new = digits[0][order], digits[1][order], is_new[order]
    make = partial(estimator, n_components=dimension, random_state=0)
    old = make().fit(X[~is_new])
    extended, fresh = old.extend(X[is_new]), make().fit_transform(X)
    assert purity(extended.embedding_, labels, is_new) > purity(fresh, labels, is_new) - 0.03
    # Under a quadratic attraction, the old clusters have to move apart.
    is_quadratic = estimator in (nembed.ElasticEmbedding, nembed.SNE)
    assert move(old, extended) < (0.1 if is_quadratic else 0.02)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_groups_without_any_tie_or_any_spread_get_room_of_their_own(dimension, rng):
    labels, steps = np.repeat([0, 1, 2, 3], [200, 40, 40, 40]), []
    X = rng.normal(size=(320, 4)) * (labels < 3)[:, None] + 100 * labels[:, None]
    old = nembed.LogElasticEmbedding(dimension, random_state=0).fit(X[:200])
    extended = old.set_params(callback=steps.append).extend(X[200:])
    fresh = purity(nembed.embed(X, n_components=dimension, random_state=0), labels, labels > 0)
    assert purity(extended.embedding_, labels, labels > 0) > fresh - 0.03
    assert len(steps) == extended.n_iter_


def test_branches_go_on_from_their_own_ends(rng):
    """The new parts of the two are tied to each other by one stray row."""
    along = np.tile(np.linspace(0, 30, 300), 2)
    X = np.column_stack([along, np.repeat([0, 3], 300)]) + 0.2 * rng.normal(size=(600, 2))
    X[299], is_new = [29, 1.5], along > 15
    model = nembed.LogElasticEmbedding(random_state=0).fit(X[~is_new]).extend(X[is_new])
    means = model.transform(X).reshape(2, -1, 10, 2).mean(axis=2)
    steps = np.linalg.norm(np.diff(means, axis=1), axis=2)
    assert steps.max() < 3 * np.median(steps)


def test_a_path_goes_on_from_its_end(rng):
    X = np.linspace(0, 60, 600)[:, None] * [1, 0, 0] + 0.3 * rng.normal(size=(600, 3))
    Z = nembed.LogElasticEmbedding(random_state=0).fit(X[:400]).extend(X[400:]).embedding_
    steps = np.linalg.norm(np.diff(Z.reshape(-1, 10, 2).mean(axis=1), axis=0), axis=1)
    assert steps.max() < 3 * np.median(steps)
