"""nembed against its peers on MNIST: time, peak memory and quality."""

from benchmarks.bench import Bench
from benchmarks.contest import contest, draw


def run(bench: Bench) -> None:
    dataset = bench.size("digits", "mnist")
    results = contest(bench, dataset, ["nembed", "UMAP", "openTSNE"])
    ours = results["nembed"]
    if "UMAP" in results:
        bench.target("the speed over UMAP's", results["UMAP"]["seconds"] / ours["seconds"], 2)
    bench.target("recall", ours["recall"], 0.35)
    bench.target("accuracy", ours["accuracy"], 0.965)
    bench.target("triplets", ours["triplets"], 0.61)
    bench.target("the peak in MB", ours["peak MB"], most=700)
    with bench.panels(len(results), side=6) as panels:
        for ax, name in zip(panels, results, strict=True):
            draw(bench, ax, dataset, name)
