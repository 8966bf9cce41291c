import numpy as np
import pytest
import reference
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import nembed


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_quality_matches_the_definitions(store):
    X, labels = reference.blobs(1500, 4, apart=2)
    Z = X[:, :2]
    in_data, in_map = reference.neighbors(X, 10)[0], reference.neighbors(Z, 10)[0]
    scores = nembed.quality(store(X), Z, np.array(list("abcde"))[labels])
    assert scores["recall"] == pytest.approx(
        np.mean([np.isin(a, b) for a, b in zip(in_data, in_map, strict=True)])
    )
    assert scores["accuracy"] == np.mean(
        [np.bincount(votes).argmax() for votes in labels[in_map]] == labels
    )
    far, near = reference.squared_distances(X), reference.squared_distances(Z)
    assert scores["triplets"] == pytest.approx(
        np.mean((far < np.roll(far, 7, 1)) == (near < np.roll(near, 7, 1))), abs=0.03
    )


def test_a_random_map_scores_as_chance(rng):
    scores = nembed.quality(rng.normal(size=(3000, 5)), rng.normal(size=(3000, 2)))
    assert scores["recall"] < 0.01
    assert scores["triplets"] == pytest.approx(0.5, abs=0.02)


def test_quality_refuses_rows_that_do_not_match():
    with pytest.raises(ValueError, match="have 5 and 4"):
        nembed.quality(np.eye(5), np.eye(4))
    with pytest.raises(ValueError, match="each of 5 points"):
        nembed.quality(np.eye(5), np.eye(5), [1, 2])


def test_correlation_and_tears_match_the_definitions():
    X = reference.blobs(600, 6, apart=2)[0]
    Z = X[:, :2] ** 3
    scores, in_map = nembed.quality(X, Z), pdist(Z)
    assert scores["correlation"] == pytest.approx(spearmanr(pdist(X), in_map).statistic)
    to_neighbors = np.take_along_axis(squareform(in_map), reference.neighbors(X, 10)[0], axis=1)
    assert scores["tears"] == pytest.approx(np.mean(to_neighbors > np.quantile(in_map, 0.1)), 0.1)
    assert scores["tears"] > 0.1
