"""nembed.TSNE against openTSNE on 20,000 digits in 3-D."""

from benchmarks.bench import Bench
from benchmarks.contest import contest


def run(bench: Bench) -> None:
    dataset = bench.size("digits-500", "mnist-20000")
    results = contest(bench, dataset, ["nembed TSNE", "openTSNE tree"], n_components=3)
    if "openTSNE tree" in results:
        ours, theirs = results.values()
        bench.target("the speed over openTSNE's", theirs["seconds"] / ours["seconds"], 10)
        bench.target("recall", ours["recall"], theirs["recall"])
