"""The cost of each method against the number of points, at equal density."""

import math

import numpy as np

from benchmarks.bench import Bench
from benchmarks.fields import time_and_error
from nembed.nbody._accuracy import method_at

# Points per unit area, as in a fitted elastic embedding of 60,000 digits.
_DENSITY = 1000
# The transform and the grid err by less than 1e-3 here.
_ACCURACIES = {"exact": 0, "barnes_hut": 0.25, "fgt": 5, "grid": 3e-3}
_MOST_EXACT = 100_000


def run(bench: Bench) -> None:
    sizes = bench.size([1000, 10_000], [1000, 10_000, 100_000, 1_000_000, 4_000_000])
    results = {
        name: {
            size: bench.measure(f"{name} {size}", _measure, name, size)
            for size in sizes
            if name != "exact" or size <= _MOST_EXACT
        }
        for name in _ACCURACIES
    }
    bench.table(
        [
            {"method": name, "largest error": max(row["error"] for row in rows.values())}
            | {f"{size:,} (ms)": row["ms"] for size, row in rows.items()}
            for name, rows in results.items()
        ]
    )
    for name in bench.size([], ["fgt", "grid"]):
        growth = results[name][1_000_000]["ms"] / results[name][100_000]["ms"]
        bench.target(f"{name}'s time at 1,000,000 over that at 100,000", growth, most=13)
    with bench.panels(1) as (ax,):
        for name, rows in results.items():
            ax.loglog(list(rows), [row["ms"] for row in rows.values()], "o-", label=name)
        ax.set(xlabel="points", ylabel="milliseconds")
        ax.legend()


def _measure(name: str, size: int) -> dict[str, float]:
    side = math.sqrt(size / _DENSITY)
    points = np.random.default_rng(0).uniform(0, side, (size, 2)).astype(np.float32)
    return time_and_error(method_at(name, _ACCURACIES[name], 2), points)
