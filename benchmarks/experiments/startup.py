"""A new process that imports a program and embeds 1,000 rows, with compile caches warm."""

import subprocess
import sys
from functools import partial

import numpy as np

from benchmarks.bench import Bench, timed
from benchmarks.contest import installed

_ROWS = "import numpy; X = numpy.random.default_rng(0).normal(size=(1000, 50)).astype('f4')"
_CODE = {
    "nembed": "import nembed; nembed.embed(X)",
    "UMAP": "import umap; umap.UMAP(compatibility_layout=False).fit_transform(X)",
}


def run(bench: Bench) -> None:
    seconds = {
        name: bench.measure(name, _seconds, name, bench.size(1, 4))
        for name in installed(bench, list(_CODE))
    }
    bench.table([{"program": name, "seconds": value} for name, value in seconds.items()])
    if "UMAP" in seconds:
        bench.target("the speed over UMAP's", seconds["UMAP"] / seconds["nembed"], 1)


def _seconds(name: str, runs: int) -> float:
    """The first run fills the caches."""
    start = partial(subprocess.run, [sys.executable, "-c", f"{_ROWS}; {_CODE[name]}"], check=True)
    times = [timed(start)[1] for _ in range(runs)]
    return float(np.median(times[1:] or times))
