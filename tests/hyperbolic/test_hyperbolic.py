import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import reference
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import nembed
from nembed import BusemannClassifier, hyperbolic

TREE = {leaf: f"family {leaf // 3}" for leaf in range(18)} | {
    f"family {n}": f"order {n // 2}" for n in range(6)
}


def by_torch(x, p, penalty):
    x = torch.tensor(np.asarray(x), requires_grad=True)
    loss = hyperbolic.BusemannLoss(p, penalty / x.shape[1], "none")(x, torch.arange(len(x)))
    loss.sum().backward()
    return loss.detach().numpy(), x.grad.numpy()


def as_published(x, p, penalty):
    r = np.linalg.norm(x, axis=1, keepdims=True)
    z = np.tanh(r / 2) * x / r
    room = 1 - (z * z).sum(axis=1)
    return np.log(((p - z) ** 2).sum(axis=1) / room) - penalty * np.log(room)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def least_angle(points):
    return np.degrees(np.arccos((points @ points.T - 2 * np.eye(len(points))).max()))


@pytest.mark.parametrize("loss", [hyperbolic.busemann_loss, by_torch])
class TestLosses:
    def test_the_known_value(self, loss):
        value, gradient = loss([[0.3, -1.2, 0.5]], [[0.6, 0, 0.8]], 0.75)
        assert_allclose(value, [0.54433071], atol=1e-8)
        assert_allclose(gradient, [[-0.27112065, -1.43372324, -0.24201727]], atol=1e-8)

    @pytest.mark.parametrize("dimension", [1, 2, 7])
    @pytest.mark.parametrize("penalty", [0, 0.2, 3])
    def test_the_formula_and_finite_differences(self, loss, dimension, penalty, rng):
        x, p = rng.normal(size=(9, dimension)), unit(rng.normal(size=(9, dimension)))
        value, gradient = loss(x, p, penalty)
        assert_allclose(value, as_published(x, p, penalty), atol=1e-10)
        assert_allclose(
            gradient,
            reference.finite_differences(lambda at: as_published(at, p, penalty).sum(), x),
            atol=1e-6,
        )

    @pytest.mark.parametrize("r", [0, 1e-30, 1e-20, 1e-7, 1, 20, 100, 1e4])
    def test_float32_stays_finite(self, loss, r, rng):
        p = unit(rng.normal(size=(60, 3))).astype("f4")
        u = np.vstack([p[:20], -p[20:40], unit(rng.normal(size=(20, 3)))])
        value, gradient = loss((r * u).astype("f4"), p, 0.3)
        assert (
            value.dtype == np.float32 and np.isfinite(value).all() and np.isfinite(gradient).all()
        )
        assert_allclose(value[20:], loss(r * u, p.astype(float), 0.3)[0][20:], rtol=1e-4, atol=1e-5)
        if r < 1e-6:
            assert_allclose(gradient, -p, atol=1e-5)


def test_the_map_and_the_function(rng):
    x, p = rng.normal(size=(9, 3)), unit(rng.normal(size=(9, 3)))
    assert_allclose(
        hyperbolic.busemann_function(hyperbolic.exponential_map(x), p), as_published(x, p, 0)
    )
    extremes = hyperbolic.exponential_map(np.float32([[0, 0], [1e4, 1e4]]))
    assert not extremes[0].any() and 0.9999 < np.linalg.norm(extremes[1]) < 1


def test_one_dimension_is_logistic_regression(rng):
    X = rng.normal(size=(1000, 3))
    y = rng.random(1000) < 1 / (1 + np.exp(-X @ [1.5, -1, 0.3] - 0.5))
    linear = torch.nn.Linear(3, 1)
    ours = BusemannClassifier(
        1,
        slope=1,
        network=linear,
        batch_size=1000,
        epochs=500,
        learning_rate=0.03,
        weight_decay=0,
        validation_fraction=0,
    ).fit(X, y)
    rows, weights = np.column_stack([X, np.ones(len(X))]), np.zeros(4)
    for _ in range(20):  # Newton's method
        p = 1 / (1 + np.exp(-rows @ weights))
        weights += np.linalg.solve(rows.T * (p * (1 - p)) @ rows, rows.T @ (y - p))
    assert_allclose(ours.network_.weight.detach(), [weights[:3]], atol=2e-3)
    assert_allclose(ours.predict_proba(X), np.column_stack([1 - p, p]), atol=1e-3)
    assert ours.loss_curve_[-1] / 2 + np.log(2) == pytest.approx(log_loss(y, p), rel=1e-4)
    assert not torch.equal(linear.weight, ours.network_.weight)


@pytest.mark.parametrize(
    ("classes", "dimension", "angle"),
    [
        (2, 1, 180),
        (10, 2, 36),
        (4, 3, 109.47),
        (3, 9, 120),
        (6, 3, 90),
        (10, 3, 66),
        (12, 3, 63.2),
        (100, 3, 19),
        (100, 10, 69),
    ],
)
def test_prototypes_are_far_apart(classes, dimension, angle):
    points = hyperbolic.prototypes(classes, dimension)
    assert_allclose(np.linalg.norm(points, axis=1), np.ones(classes))
    assert least_angle(points) > angle - 1e-5


def test_prototypes_from_vectors(rng):
    vectors = rng.normal(size=(6, 3))
    assert_allclose(hyperbolic.prototypes(6, 3, vectors=vectors), unit(vectors))
    wide = (vectors - vectors.mean(axis=0)) @ np.linalg.qr(rng.normal(size=(40, 3)))[0].T + 5
    points, centred = (
        hyperbolic.prototypes(6, 3, vectors=wide),
        unit(vectors - vectors.mean(axis=0)),
    )
    assert_allclose(points @ points.T, centred @ centred.T, atol=1e-9)


@pytest.mark.parametrize("dimension", [2, 3, 10])
def test_prototypes_from_a_hierarchy(dimension):
    points, leaves = hyperbolic.prototypes(18, dimension, hierarchy=TREE), np.arange(18)
    assert_array_equal(reference.neighbors(points, 1)[0].ravel() // 3, leaves // 3)
    kinship = (
        (leaves // 3 == leaves[:, None] // 3) * 1
        + (leaves // 6 == leaves[:, None] // 6)
        + np.eye(18)
    )
    assert np.all(np.diff([(points @ points.T)[kinship == level].mean() for level in range(4)]) > 0)
    assert least_angle(points) > 2


def test_retrieval_scores_by_hand():
    tree = {"a": "ab", "b": "ab", "c": "cc", "ab": "top", "cc": "top"}
    angles = np.radians([10, 20, 130])
    Z = 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    scores = hyperbolic.retrieval_scores(
        Z, list("bac"), hyperbolic.prototypes(3, 2), tree, classes="abc"
    )
    # The classes retrieve b a c, c a b and c b a.
    assert scores == pytest.approx(
        {"mAP": (1 / 2 + 1 / 3 + 1) / 3, "sibling mAP": (1 + 7 / 12 + 1) / 3, "cousin mAP": 1}
    )


def test_digits_in_two_dimensions(digits, tmp_path, capsys):
    X, y = digits
    state = torch.get_rng_state()
    model = BusemannClassifier(epochs=100, random_state=0, verbose=1).fit(X[::2], y[::2])
    assert "training" in capsys.readouterr().err and torch.equal(state, torch.get_rng_state())
    is_right = model.predict(X[1::2]) == y[1::2]
    assert is_right.mean() > 0.9
    assert roc_auc_score(is_right, model.confidence(X[1::2])) > 0.7
    assert model.predict_proba(X[1::2]).max(axis=1).mean() == pytest.approx(
        is_right.mean(), abs=0.06
    )
    ax = hyperbolic.plot_disc(
        model.transform(X[1::2]), y[1::2], model.prototypes_, path=tmp_path / "disc.png"
    )
    assert [len(dots.get_offsets()) for dots in ax.collections] == [
        is_right.sum(),
        (~is_right).sum(),
        10,
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["cat", "dog"],
        [True, False],
        [-3.0, 7.0],
        [b"a", b"b"],
        [1, "1"],
        [(1, "a"), (2, "b")],
        np.array(["2020", "2021"], "M8[D]"),
    ],
)
def test_labels_of_any_type_are_predicted_and_saved(names, tmp_path):
    X, classes = reference.blobs(60, 4, clusters=2)
    X, y = pd.DataFrame(X, columns=list("abcd")), [names[each] for each in classes]
    model = BusemannClassifier(epochs=40, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    loaded = nembed.load(tmp_path / "model")
    assert list(loaded.predict(X)) == y
    assert loaded.get_params() == model.get_params() and list(loaded.feature_names_in_) == list(
        "abcd"
    )
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_an_own_network_on_images_with_a_hierarchy(digits, tmp_path):
    def network(dimension=3):
        return torch.nn.Sequential(
            torch.nn.Conv2d(1, 4, 3),
            torch.nn.BatchNorm2d(4),
            torch.nn.Flatten(),
            torch.nn.Linear(144, dimension),
        )

    X, y = digits[0][:300].reshape(-1, 1, 8, 8), digits[1][:300]
    model = BusemannClassifier(3, network=network(), prototypes=TREE, epochs=3).fit(X, y)
    model.save(path := tmp_path / "model")
    assert_array_equal(BusemannClassifier.load(path, network()).transform(X), model.transform(X))
    with pytest.raises(ValueError, match="Pass one of its shape"):
        nembed.load(path)
    with pytest.raises(ValueError, match="does not fit"):
        nembed.load(path, network=network(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: BusemannClassifier().fit(X, 0 * y), "only one class"),
        (lambda X, y: BusemannClassifier().fit(X * [1, np.nan], y), r"X\[0, 1\] is NaN"),
        (lambda X, y: BusemannClassifier().fit(X, np.where(y, y, np.nan)), r"y\[0\] is NaN"),
        (lambda X, y: BusemannClassifier().fit(X, [None, *y[1:]]), r"y\[0\] is missing"),
        (lambda X, y: BusemannClassifier(prototypes=np.eye(2)).fit(X, y), r"shape \(5, 2\)"),
        (lambda X, y: BusemannClassifier(prototypes=np.ones((5, 2))).fit(X, y), "length 1.41"),
        (lambda X, y: BusemannClassifier(1).fit(X, y), "room for 2 classes"),
        (
            lambda X, y: BusemannClassifier(network=torch.nn.Linear(2, 3)).fit(X, y),
            "n_components is 2",
        ),
        (lambda X, y: BusemannClassifier(network=torch.nn.Linear(4, 2)).fit(X, y), "does not take"),
        (lambda X, y: hyperbolic.busemann_loss(X, np.eye(2), 1), "p needs the shape"),
        (lambda X, y: hyperbolic.prototypes(2, 2, hierarchy={0: "a", 1: "a", "a": 0}), "cycle"),
        (lambda X, y: hyperbolic.prototypes(2, 2, hierarchy={0: "a"}), "no parent for the class 1"),
        (lambda X, y: hyperbolic.prototypes(2, 2, vectors=[[1, 1], [2, 2]]), "same direction"),
        (
            lambda X, y: hyperbolic.BusemannLoss(np.eye(2))(torch.ones(1, 2), torch.tensor([-1])),
            "from 0 to 1",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*reference.blobs(30, 2))


class InThePlane(BusemannClassifier):
    """Some checks ask for one component with three classes, which is rightly refused."""

    def _prototypes_for(self, names):
        return hyperbolic.prototypes(len(names), 2)


@parametrize_with_checks([InThePlane(epochs=15)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_importing_nembed_imports_no_extra():
    heavy = {"torch", "cupy", "mpi4py", "dask", "anndata", "matplotlib", "plotly"}
    code = f"import sys, nembed; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
