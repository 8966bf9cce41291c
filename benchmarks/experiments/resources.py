"""A fit's peak memory against its estimate, and the longest that Ctrl-C would have to wait."""

import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
from scipy import sparse

import nembed
from benchmarks.bench import Bench, Skipped
from benchmarks.machine import in_own_process, peak_megabytes
from nembed._affinities import memory

# Writing 5 to it starts the record of the peak afresh.
_RESET = Path("/proc/self/clear_refs")
_SPREAD_DIMENSIONS = 12


@dataclass(frozen=True)
class Case:
    rows: int
    features: int = 50
    clusters: int = 10
    estimator: str = "LogElasticEmbedding"
    keywords: dict[str, Any] = field(default_factory=dict)
    kind: str = "clusters"  # or "noise", or "sparse"


CASES = {
    "2,000 × 100,000": Case(2000, 100_000),
    "2,000 × 100,000 of noise": Case(2000, 100_000, kind="noise"),
    "20,000 × 50": Case(20_000),
    "20,000 × 50, in 3-D": Case(20_000, keywords={"n_components": 3}),
    "20,000 × 50, `TSNE`": Case(20_000, estimator="TSNE"),
    "20,000 × 50, `UMAP` in 5-D": Case(20_000, estimator="UMAP", keywords={"n_components": 5}),
    "20,000 × 2,000, sparse": Case(20_000, 2000, kind="sparse"),
    "70,000 × 784": Case(70_000, 784),
    "200,000 × 50 in 5,000 clusters": Case(200_000, clusters=5000),
    "200,000 × 50, `n_neighbors=200`": Case(200_000, keywords={"n_neighbors": 200}),
}


def run(bench: Bench) -> None:
    if not _RESET.exists():
        raise Skipped("it needs Linux.")
    cases = bench.size({"3,000 × 50": Case(3000)}, CASES)
    results = {
        name: bench.measure(name, in_own_process, measured, case) for name, case in cases.items()
    }
    bench.table([{"fit": name, **result} for name, result in results.items()])
    ratios = [each["estimate (MB)"] / each["peak (MB)"] for each in results.values()]
    bench.target("the least estimate over its peak", min(ratios), least=1)
    bench.target("the greatest estimate over its peak", max(ratios), most=2)
    waits = [each["longest wait (s)"] for each in results.values()]
    bench.target("the longest wait for Ctrl-C, in seconds", max(waits), most=1)


def measured(case: Case) -> dict[str, float]:
    warnings.simplefilter("ignore")  # that noise has no structure to search by
    model = getattr(nembed, case.estimator)(random_state=0, **case.keywords)
    model.fit(_data(replace(case, rows=300, features=50)))  # loads the code
    X = _data(case)
    _RESET.write_text("5")
    before = psutil.Process().memory_info().rss / 1e6
    with (
        mock.patch.object(memory, "_require", wraps=memory._require) as check,
        mock.patch.object(memory, "_NEVER_TOO_MUCH", 0),
        _signals() as times,
    ):
        model.fit(X)
    return {
        "estimate (MB)": check.call_args_list[0].args[0] / 1e6,
        "peak (MB)": peak_megabytes() - before,
        "longest wait (s)": float(np.diff(times).max()),
    }


@contextmanager
def _signals() -> Iterator[list[float]]:
    """The times at which Python answered a signal, when one comes every 10 ms."""
    times = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        yield times
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(time.perf_counter())


def _data(case: Case) -> Any:
    rng = np.random.default_rng(0)
    if case.kind == "noise":
        return rng.standard_normal((case.rows, case.features), np.float32)
    labels = rng.integers(case.clusters, size=case.rows)
    points = 5 * rng.standard_normal((case.clusters, _SPREAD_DIMENSIONS), np.float32)[labels]
    points += rng.standard_normal(points.shape, np.float32)
    X = points @ rng.standard_normal((_SPREAD_DIMENSIONS, case.features), np.float32)
    return sparse.csr_array(np.maximum(X - 1.6 * X.std(), 0)) if case.kind == "sparse" else X
