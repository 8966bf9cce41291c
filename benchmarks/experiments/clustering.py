"""nembed.UMAP beside umap-learn: maps to cluster and to look at, labels, density and scaling."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import KNeighborsClassifier

import nembed
from benchmarks import data
from benchmarks.bench import Bench, Skipped, median_seconds, timed
from benchmarks.contest import contest, draw, installed, map_file
from benchmarks.machine import in_own_process
from benchmarks.programs import PROGRAMS

_OURS, _PEER = "nembed UMAP", "UMAP"
_RADIUS_NEIGHBORS = 15


def run(bench: Bench) -> None:
    for dataset in _present(bench, "banking77", "mnist"):
        for dimension in (5, 2):
            _clusters(bench, dataset, dimension)
    _supervised(bench, *_present(bench, "mnist"))
    for dataset in _present(bench, "packer", "mnist"):
        _density(bench, dataset)
    _scaling(bench)

    maps = []
    for dataset in _present(bench, "mnist", "packer", "banking77"):
        results = contest(bench, dataset, [_OURS, _PEER], 1, metric=data.metric_of(dataset))
        maps += [(dataset, name) for name in results]
    with bench.panels(len(maps), columns=2) as panels:
        for ax, (dataset, name) in zip(panels, maps, strict=True):
            draw(bench, ax, dataset, name, legend=False, names=False)


def _present(bench: Bench, *datasets: str) -> list[str]:
    if bench.quick:
        return ["digits-600"]
    present = []
    for dataset in datasets:
        try:
            data.load(dataset, bench.data)
            present.append(dataset)
        except Skipped as reason:
            bench.say(f"Skipped {dataset}: {reason}")
    return present


def _clusters(bench: Bench, dataset: str, dimension: int) -> None:
    place = f"on {dataset} in {dimension}-D"
    names = [f"{_OURS}, min_dist=0", f"{_PEER}, min_dist=0", *["nembed"] * (dimension > 3)]
    keywords = {"n_components": dimension, "metric": data.metric_of(dataset)}
    results = contest(bench, dataset, names, 3, f", {dimension}-D", True, **keywords)
    if (peer := results.get(names[1])) is None or "AMI" not in peer:
        return
    ours = results[names[0]]
    bench.target(f"the speed over UMAP's {place}", peer["seconds"] / ours["seconds"], 6)
    for measure in ("recall", "AMI"):
        bench.target(f"{measure} {place}", ours[measure], peer[measure] - 0.01)
    if default := results.get("nembed"):
        bench.target(f"embed's speed over UMAP's {place}", peer["seconds"] / default["seconds"], 4)
        bench.target(f"embed's AMI {place}", default["AMI"], peer["AMI"] - 0.03)


def _supervised(bench: Bench, dataset: str | None = None) -> None:
    if dataset is None:
        return
    results = {
        name: bench.measure(f"labels, {name}", in_own_process, _placed, name, dataset, bench.data)
        for name in installed(bench, [_OURS, _PEER])
    }
    bench.table([{"with labels": name, **figures} for name, figures in results.items()])
    if peer := results.get(_PEER):
        ours = results[_OURS]
        bench.target("the new rows' accuracy", ours["accuracy"], peer["accuracy"])
        bench.target("the speed of placing them", peer["placing (s)"] / ours["placing (s)"], 10)


def _placed(name: str, dataset: str, folder: Path | None) -> dict[str, float]:
    """Fits six sevenths of the rows with their labels, and places the rest without."""
    X, labels = data.load(dataset, folder)
    assert labels is not None
    program, old = PROGRAMS[name], len(X) * 6 // 7
    few = slice(program.warm_up_rows)
    program.create(0).fit(X[:old][few], labels[:old][few]).transform(X[old:][:100])
    model, fitting = timed(program.create(0).fit, X[:old], labels[:old])
    places, placing = timed(model.transform, X[old:])
    vote = KNeighborsClassifier(10).fit(model.embedding_, labels[:old])
    return {
        "fitting (s)": fitting,
        "placing (s)": placing,
        "accuracy": vote.score(places, labels[old:]),
    }


def _density(bench: Bench, dataset: str) -> None:
    names = [_OURS, "nembed", _PEER]
    variant = ", densmap"
    figures = {
        name: bench.measure(
            f"radii of {dataset}, {name}",
            _radii,
            dataset,
            bench.data,
            map_file(bench, dataset + variant, name),
        )
        for name in contest(bench, dataset, names, 1, variant, densmap=True)
    }
    bench.table([{f"log radii of {dataset}": name, **each} for name, each in figures.items()])
    for measure, least in figures.get(_PEER, {}).items():
        bench.target(f"the correlation over {measure} on {dataset}", figures[_OURS][measure], least)


def _radii(dataset: str, folder: Path | None, file: Path) -> dict[str, float]:
    """Correlations of the log mean squared distance to 15 neighbours, in the data and the map."""
    X, Z = data.load(dataset, folder)[0], np.load(file).astype(np.float64)
    graph = nembed.NeighborsTransformer(n_neighbors=_RADIUS_NEIGHBORS).fit_transform(X)
    ids, distances = (each.reshape(len(X), -1)[:, 1:] for each in (graph.indices, graph.data))
    in_map = {
        "the map's own neighbours": KDTree(Z).query(Z, _RADIUS_NEIGHBORS + 1)[0][:, 1:],
        "the data's neighbours": np.linalg.norm(Z[ids] - Z[:, None], axis=2),
    }
    in_data, *radii = (np.log(np.mean(d**2, axis=1) + 1e-12) for d in (distances, *in_map.values()))
    return {
        name: float(np.corrcoef(in_data, each)[0, 1])
        for name, each in zip(in_map, radii, strict=True)
    }


def _scaling(bench: Bench) -> None:
    few = bench.size(300, 70_000)
    cases = [(few, 5), (few, 50), (10 * few, 5)]
    times = [bench.measure(f"layout of {case}", in_own_process, _layout, *case) for case in cases]
    bench.table(
        [
            {"rows": rows, "dimensions": dimension, "layout (s)": seconds}
            for (rows, dimension), seconds in zip(cases, times, strict=True)
        ]
    )
    bench.target("the time at 50-D over that at 5-D", times[1] / times[0], most=10)
    bench.target("the time for ten times the rows, as a factor,", times[2] / times[0], most=10)


def _layout(rows: int, dimension: int) -> float:
    """The fit of a finished graph, of 20 clusters that each fill 8 of 64 dimensions."""
    rng = np.random.default_rng(0)
    parts = [
        rng.standard_normal((rows // 20, 8), np.float32) @ rng.standard_normal((8, 64), np.float32)
        + 3 * rng.standard_normal(64, np.float32)
        for _ in range(20)
    ]
    model = nembed.UMAP(n_components=dimension, min_dist=0, random_state=0, n_epochs=0)
    graph = model.fit(rng.permutation(np.vstack(parts))).affinities_
    return median_seconds(lambda: model.set_params(n_epochs=None).fit(graph), 2)
