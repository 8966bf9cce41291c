"""The objective per iteration and per second on 60,000 digits, for each way of making the sums."""

from benchmarks.bench import Bench
from benchmarks.curves import curve, report


def run(bench: Bench) -> None:
    dataset = bench.size("digits", "mnist-60000")
    curves = {
        method: bench.measure(
            method,
            curve,
            dataset,
            bench.data,
            method=method,
            accuracy=accuracy,
            optimizer="lbfgs",
            max_iter=bench.size(20, 60),
        )
        for method, accuracy in {"exact": "auto", "barnes_hut": 0.5, "fgt": 4, "grid": 1e-2}.items()
    }
    with bench.panels(2) as panels:
        report(bench, curves, panels)
