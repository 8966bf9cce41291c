"""The training array is changed in place after the fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from estimators import ESTIMATORS
from numpy.testing import assert_array_equal
from scipy import sparse

import nembed
from nembed._runtime import kept_rows
from nembed._runtime.kept_rows import Seal

X = reference.blobs(220, 6)[0].astype("f4")
NEW = X[200:]


def wrapped(kind, rows):
    """What is fitted, and an array that shares its memory."""
    if kind == "sparse":
        return (matrix := sparse.csr_array(rows)), matrix.data
    if kind == "tensor":
        return pytest.importorskip("torch").from_numpy(rows), rows
    return (pd.DataFrame(rows, copy=False) if kind == "frame" else rows), rows


CASES = [(estimator, "array", "euclidean") for estimator in ESTIMATORS] + [
    (nembed.LogElasticEmbedding, kind, metric)
    for kind in ("array", "sparse", "frame", "tensor")
    for metric in ("cosine", "manhattan")
]


@pytest.mark.parametrize(("estimator", "kind", "metric"), CASES)
def test_a_model_of_small_data_is_not_affected(estimator, kind, metric, tmp_path, rng):
    data, memory = wrapped(kind, X[:200].copy())
    model = estimator(metric=metric, random_state=0).fit(data)
    places = model.transform(NEW)
    rng.shuffle(memory)
    model.save(tmp_path / "model")
    assert_array_equal(nembed.load(tmp_path / "model").transform(NEW), places)


@pytest.mark.parametrize(("estimator", "kind", "metric"), CASES)
def test_a_model_of_large_data_notices(estimator, kind, metric, tmp_path, monkeypatch):
    monkeypatch.setattr(kept_rows, "MOST_COPIED_BYTES", 0)
    data, memory = wrapped(kind, X[:200].copy())
    model = estimator(metric=metric, random_state=0).fit(data)
    places = model.transform(NEW)
    memory *= 2
    for use, argument in [
        *((use, NEW) for use in (model.transform, model.novelty, model.project, model.extend)),
        (model.inverse_transform, places),
        (model.save, tmp_path / "model"),
        (pickle.dumps, model),
        (estimator().fit, model.affinities_),
    ]:
        with pytest.raises(ValueError, match="changed in place"):
            use(argument)
    memory /= 2
    assert_array_equal(model.transform(NEW), places)


def test_large_data_that_the_search_copied_may_change(monkeypatch):
    monkeypatch.setattr(kept_rows, "MOST_COPIED_BYTES", 0)
    model = nembed.LogElasticEmbedding(max_iter=5).fit(rows := np.asfortranarray(X[:200]))
    places = model.transform(NEW)
    rows *= 2
    assert_array_equal(model.transform(NEW), places)


@pytest.mark.parametrize("dtype", ["i1", "f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("width", [3, 784])
def test_a_seal_notices_each_kind_of_change(width, order, dtype, rng):
    first = rng.integers(1, 100, (2_000_000 // width, width)).astype(dtype, order)
    many = slice(1000, 1000 + len(first) // 50)
    for place, values, wholly in [
        (..., rng.permutation(first), False),
        (..., first[:, ::-1], False),
        ((..., 2), 0, False),
        (many, first[many] // 2, False),
        (777, -first[777], True),
        ([5, 6], first[[6, 5]], True),
        ((0, 0), 0, True),
        ((-1, -1), 0, True),
    ]:
        seal = Seal.of(rows := first.copy(order))
        seal.require_unchanged(wholly=True)
        rows[place] = values
        with pytest.raises(ValueError, match="changed in place"):
            seal.require_unchanged(wholly=wholly)


def test_affinities_guard_their_rows_too(monkeypatch):
    rows = X[:200].copy()
    small = nembed.Affinities.from_data(rows)
    monkeypatch.setattr(kept_rows, "MOST_COPIED_BYTES", 0)
    large = nembed.Affinities.from_data(rows)
    rows /= 255
    model = nembed.LogElasticEmbedding(random_state=0).fit(small)
    assert_array_equal(model.transform(X[:5]), model.embedding_[:5])
    with pytest.raises(ValueError, match="changed in place"):
        model.fit(large)


def test_the_model_that_embed_returns_is_guarded_too(monkeypatch):
    monkeypatch.setattr(kept_rows, "MOST_COPIED_BYTES", 0)
    model = nembed.embed(rows := X[:200].copy(), return_model=True)
    rows *= 2
    with pytest.raises(ValueError, match="changed in place"):
        model.transform(NEW)
