"""Placing MNIST's test digits on a map of the training digits, and reconstructing them."""

from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import data
from benchmarks.bench import Bench, median_seconds, timed
from benchmarks.contest import installed
from benchmarks.machine import in_own_process
from benchmarks.programs import PROGRAMS

# UMAP takes about half a second for each.
_RECONSTRUCTED = 100


def run(bench: Bench) -> None:
    dataset, new = bench.size(("digits", 297), ("mnist", 10_000))
    results = {
        name: bench.measure(name, in_own_process, _measure, name, dataset, new, bench.data)
        for name in installed(bench, ["nembed", "UMAP", "openTSNE"])
    }
    bench.table([{"program": name, **figures} for name, figures in results.items()])
    ours = results.pop("nembed")
    bench.target(
        "accuracy",
        ours["accuracy"],
        max([0.95, *(peer["accuracy"] - 0.005 for peer in results.values())]),
    )
    for name, key, least in [
        ("UMAP", "projecting (s)", 3),
        ("openTSNE", "projecting (s)", 10),
        ("UMAP", "one row (ms)", 20),
        ("UMAP", "reconstructing (s)", 20),
        ("UMAP", "squared error", 1),
    ]:
        if name in results:
            bench.target(f"{name}'s {key} over ours", results[name][key] / ours[key], least)


def _measure(name: str, dataset: str, count: int, folder: Path | None) -> dict[str, float]:
    X, labels = data.load(dataset, folder)
    assert labels is not None
    train, new = X[:-count], X[-count:]
    program = PROGRAMS[name]
    if program.warm_up_rows:
        rehearsal = program.create(0).fit(train[: program.warm_up_rows])
        rehearsal.inverse_transform(rehearsal.transform(new[:200])[:5])
    model = program.create(0)
    Z = model.fit_transform(train)
    # The first call includes whatever a program builds for new rows; the later one does not.
    first = timed(model.transform, new)[1]
    places, seconds = timed(model.transform, new)
    figures = {
        "first call (s)": first,
        "projecting (s)": seconds,
        "one row (ms)": 1000 * median_seconds(lambda: model.transform(new[:1]), budget=1),
        "accuracy": KNeighborsClassifier(10)
        .fit(Z, labels[:-count])
        .score(np.asarray(places), labels[-count:]),
    }
    if hasattr(model, "inverse_transform"):
        rows, figures["reconstructing (s)"] = timed(
            model.inverse_transform, places[:_RECONSTRUCTED]
        )
        figures["squared error"] = float(np.mean((rows - new[:_RECONSTRUCTED]) ** 2))
    return figures
