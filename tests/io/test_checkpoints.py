import multiprocessing
import os

import numpy as np
import pytest
import reference
from estimators import ITERATIVE
from numpy.testing import assert_array_equal
from scipy import sparse

import nembed
from nembed._io.models import checkpoint

X = reference.blobs(700, 6, apart=3)[0]


def failing_at(iteration):
    def callback(step):
        if step.iteration == iteration:
            raise KeyboardInterrupt

    return callback


def assert_resumes(model, data, folder, stop):
    wanted = model.fit(data)
    Z, history, seen = wanted.embedding_, wanted.history_, []
    with pytest.raises(KeyboardInterrupt):
        model.set_params(checkpoint=folder, callback=failing_at(stop)).fit(data)
    model.set_params(callback=lambda step: seen.append(step.iteration), n_jobs=1).fit(data)
    assert seen[0] == stop
    assert_array_equal(model.embedding_, Z)
    assert_array_equal(model.history_["objective"], history["objective"])


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_WORK_PER_WRITING", 0)


@pytest.mark.parametrize("estimator", ITERATIVE)
def test_every_estimator_resumes_to_the_same_bits(estimator, every_step, tmp_path):
    assert_resumes(estimator(max_iter=40, random_state=0), X, tmp_path / "kept", 23)


@pytest.mark.parametrize(
    "model",
    [
        nembed.UMAP(random_state=0),
        nembed.UMAP(n_components=5, densmap=True, random_state=0),
        nembed.LogElasticEmbedding(5, random_state=0),
    ],
    ids=repr,
)
def test_a_fit_with_sampled_sums_resumes_to_the_same_bits(model, every_step, tmp_path):
    assert_resumes(model, X, tmp_path, 23)


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (X, {"optimizer": "cg", "method": "fgt", "accuracy": nembed.Schedule(2, 8, 30)}),
        (X, {"optimizer": "gd", "init": "random"}),
        (X, {"optimizer": "spectral", "step": 0.5, "metric": "manhattan"}),
        (sparse.csr_array(X), {"metric": "cosine"}),
        (nembed.Affinities.from_data(X), {"init": X[:, :2]}),
    ],
)
def test_every_optimizer_and_kind_of_data_resumes(data, keywords, every_step, tmp_path):
    model = nembed.LogElasticEmbedding(max_iter=40, random_state=0, **keywords)
    assert_resumes(model, data, tmp_path, 14)
    assert sorted(file.name[:5] for file in tmp_path.iterdir())[-1:] == ["state"]


def large_fit(**keywords):
    rows = reference.blobs(9000, 20)[0]
    return nembed.LogElasticEmbedding(random_state=0, **keywords).fit(rows)


def die(step):
    if step.iteration == 70:
        os._exit(9)


def test_a_killed_fit_resumes_without_searching_again(tmp_path, monkeypatch):
    rows, wanted = reference.blobs(9000, 20)[0], large_fit()
    child = multiprocessing.get_context("spawn").Process(
        target=large_fit, kwargs={"checkpoint": tmp_path, "callback": die}
    )
    child.start()
    child.join(120)
    assert child.exitcode == 9
    monkeypatch.delattr(nembed.Affinities, "_searched")
    resumed = large_fit(checkpoint=tmp_path)
    assert_array_equal(resumed.embedding_, wanted.embedding_)
    assert_array_equal(resumed.transform(rows[:9] + 1), wanted.transform(rows[:9] + 1))


def test_a_checkpoint_of_another_fit_or_a_damaged_one_is_refused(tmp_path):
    nembed.embed(X, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="the data differs"):
        nembed.embed(X + np.eye(700, 6, -600), checkpoint=tmp_path)
    with pytest.raises(ValueError, match="the keyword perplexity differs"):
        nembed.embed(X, perplexity=5, checkpoint=tmp_path)
    file = next(tmp_path.glob("state*"))
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(ValueError, match="damaged or cut off"):
        nembed.embed(X, checkpoint=tmp_path)


def test_a_folder_in_an_older_layout_is_refused(digits, tmp_path, monkeypatch):
    model = nembed.LogElasticEmbedding(checkpoint=tmp_path, max_iter=5, random_state=0)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "_LAYOUT", 1)
        model.fit(digits[0][:100])
    with pytest.raises(ValueError, match=r"the version of nembed differs\. Delete it"):
        model.fit(digits[0][:100])


def by_closure(weights):
    return lambda a, b: np.abs(a - b) @ weights


def by_default(weights):
    return lambda a, b, weights=weights: np.abs(a - b) @ weights


def by_global(weights):
    return eval("lambda a, b: sum(w * abs(d) for w, d in zip(W, a - b))", {"W": list(weights)})


class ByObject:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, a, b):
        return np.abs(a - b) @ self.weights


@pytest.mark.parametrize(
    ("name", "make"),
    [
        *(
            ("metric", lambda n, by=by: by(np.arange(6.0) + n))
            for by in (by_closure, by_default, by_global, ByObject, lambda w: ByObject(w).__call__)
        ),
        ("random_state", np.random.RandomState),
        ("random_state", np.random.default_rng),
    ],
)
def test_what_a_keyword_holds_inside_tells_fits_apart(name, make, tmp_path):
    def fit(n):
        return nembed.embed(X[:30], checkpoint=tmp_path, max_iter=5, **{name: make(n)})

    assert_array_equal(fit(0), fit(0))
    with pytest.raises(ValueError, match=f"the keyword {name} differs"):
        fit(1)


@pytest.mark.parametrize("kept", [0, 1, 100, -99])
def test_a_cut_off_checkpoint_names_the_way_out(kept, tmp_path):
    nembed.embed(X[:50], checkpoint=tmp_path, max_iter=5)
    file = next(tmp_path.glob("graph*"))
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"cut off.*\. Delete the folder .* to start the fit anew"):
        nembed.embed(X[:50], checkpoint=tmp_path, max_iter=5)
