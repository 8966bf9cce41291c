"""nembed.TSNE against openTSNE at perplexity 30: MNIST in 2-D, and 20,000 digits in 3-D."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import nembed
from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.contest import contest, draw, map_file


def run(bench: Bench) -> None:
    flat = bench.size("digits", "mnist")
    results = contest(bench, flat, ["nembed TSNE", "openTSNE"])
    divergences = {
        name: bench.measure(
            f"KL of {name}", _divergence, flat, bench.data, map_file(bench, flat, name)
        )
        for name in results
    }
    bench.table([{flat: name, "KL on exact neighbours": kl} for name, kl in divergences.items()])
    with bench.panels(len(results), side=7) as panels:
        for ax, name in zip(panels, results, strict=True):
            draw(bench, ax, flat, name)
    solid = contest(
        bench,
        bench.size("digits-500", "mnist-20000"),
        ["nembed TSNE", "openTSNE tree"],
        n_components=3,
    )
    if "openTSNE" in results:
        ours, theirs = results.values()
        bench.target("the speed over openTSNE's", theirs["seconds"] / ours["seconds"], 12)
        bench.target("KL", divergences["nembed TSNE"], most=divergences["openTSNE"])
        bench.target("recall", ours["recall"], theirs["recall"] - 0.005)
        ours, theirs = solid.values()
        bench.target("the speed over openTSNE's in 3-D", theirs["seconds"] / ours["seconds"], 10)
        bench.target("recall in 3-D", ours["recall"], theirs["recall"])


@cache
def _exact_affinities(dataset: str, folder: Path | None) -> sparse.coo_array:
    """Neither program's own, so that they favour neither."""
    distances, ids = NearestNeighbors().fit(data.load(dataset, folder)[0]).kneighbors(None, 90)
    return nembed.Affinities.from_neighbors(
        ids, distances, perplexity=30, n_neighbors=90
    ).matrix.tocoo()


def _divergence(dataset: str, folder: Path | None, file: Path) -> float:
    weights, Z = _exact_affinities(dataset, folder), np.load(file).astype(np.float64)
    p = weights.data / weights.data.sum(dtype=np.float64)
    squared = ((Z[weights.row] - Z[weights.col]) ** 2).sum(axis=1)
    partition = nembed.nbody.sums(Z, kernel="cauchy", method="exact")[0].sum() - len(Z)
    return float(p @ np.log(p * (1 + squared) * partition))
