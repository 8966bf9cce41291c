"""Labels and values transferred from half of the cells to the rest, against a vote in the data."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import nembed
from benchmarks.bench import Bench, Skipped
from nembed._utils.types import Array

_FILE = "packer2019_neurons_pca50.npz"
_VOTERS = (5, 10, 15)


def run(bench: Bench) -> None:
    cells = _digits() if bench.quick else _packer(bench.data)
    splits = [bench.measure(f"split {n}", _scores, *cells, n) for n in range(bench.size(2, 10))]
    means = {name: float(np.mean([each[name] for each in splits])) for name in splits[0]}
    bench.table([{"score": name, "mean": value} for name, value in means.items()])
    best = max(means[f"labels right, vote of {k}"] for k in _VOTERS)
    bench.target("points behind the best vote", 100 * (best - means["labels right"]), most=1)


def _digits() -> tuple[Array, Array, Array]:
    X, labels = load_digits(return_X_y=True)
    return X, labels, X.sum(axis=1)


def _packer(folder: Path | None) -> tuple[Array, Array, Array]:
    if folder is None or not (folder / _FILE).exists():
        raise Skipped(f"{_FILE} is not in the folder of --data")
    with np.load(folder / _FILE) as file:
        return file["X"], file["y"], file["time"]


def _scores(X: Array, labels: Array, values: Array, seed: int) -> dict[str, float]:
    known, new = np.array_split(np.random.default_rng(seed).permutation(len(X)), 2)
    model = nembed.embed(X[known], return_model=True, random_state=seed)
    found = model.annotate({"label": labels[known], "value": values[known]}).project(X[new])
    is_right, is_sure = found.predicted["label"] == labels[new], found.confidence["label"] > 0.9
    means = KNeighborsRegressor(10).fit(X[known], values[known]).predict(X[new])
    return {
        "labels right": is_right.mean(),
        **{
            f"labels right, vote of {k}": KNeighborsClassifier(k)
            .fit(X[known], labels[known])
            .score(X[new], labels[new])
            for k in _VOTERS
        },
        "share with a confidence over 0.9": is_sure.mean(),
        "labels right among those": is_right[is_sure].mean(),
        "values' mean error": np.abs(found.predicted["value"] - values[new]).mean(),
        "values' mean error, mean of 10": np.abs(means - values[new]).mean(),
    }
