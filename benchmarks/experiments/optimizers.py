"""The optimisers against each other on the published objective."""

from benchmarks.bench import Bench
from benchmarks.curves import curve, report

_ITERATIONS = {"gd": 400, "cg": 400, "lbfgs": 400, "spectral": 80, "spectral_lbfgs": 80}


def run(bench: Bench) -> None:
    dataset = bench.size("digits", "mnist-60000")
    curves = {
        name: bench.measure(
            name, curve, dataset, bench.data, optimizer=name, max_iter=count // bench.size(8, 1)
        )
        for name, count in _ITERATIONS.items()
    }
    with bench.panels(2) as panels:
        report(bench, curves, panels)
