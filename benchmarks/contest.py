"""Times programs side by side on one data set."""

import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import nembed
from benchmarks import data
from benchmarks.bench import Bench, timed
from benchmarks.machine import in_own_process, peak_megabytes
from benchmarks.programs import PROGRAMS
from nembed._utils.files import atomic_write

_ROUNDS = 3
# A program that takes longer runs once: its time varies far less than it differs from the others'.
_LONG_SECONDS = 15


def contest(
    bench: Bench, dataset: str, names: Sequence[str], peer_rounds: int = _ROUNDS, **keywords: Any
) -> dict[str, dict[str, float]]:
    """Each program's medians over rounds in which they take turns. Prints their table."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in installed(bench, names)}
    for seed in range(bench.size(1, _ROUNDS)):
        for name, earlier in runs.items():
            is_done = seed >= peer_rounds and PROGRAMS[name].module != "nembed"
            if earlier and (is_done or earlier[0]["seconds"] >= _LONG_SECONDS):
                continue
            file = map_file(bench, dataset, name) if seed == 0 else None
            key = f"{dataset}, {name}, round {seed + 1}"
            arguments = (name, dataset, bench.data, seed, file, keywords)
            with patch.dict(os.environ, PROGRAMS[name].environment):
                earlier.append(bench.measure(key, in_own_process, _fit, *arguments))
    medians = {
        name: {key: float(np.median([run[key] for run in results])) for key in results[0]}
        for name, results in runs.items()
    }
    bench.table(
        [{dataset: name, "runs": len(runs[name]), **figures} for name, figures in medians.items()]
    )
    return medians


def installed(bench: Bench, names: Sequence[str]) -> list[str]:
    missing = [name for name in names if not PROGRAMS[name].is_installed]
    for name in missing:
        bench.say(f"Skipped {name}: it is not installed.")
    return [name for name in names if name not in missing]


def map_file(bench: Bench, dataset: str, name: str) -> Path:
    return bench.file(f"-{dataset}-{name.replace(' ', '-')}.npy")


def draw(bench: Bench, ax: Any, dataset: str, name: str) -> None:
    X, labels = data.load(dataset, bench.data)
    Z = np.load(map_file(bench, dataset, name))
    nembed.plot(Z[:, :2], X[:, 1] if labels is None else labels, ax=ax, title=f"{dataset}: {name}")


def _fit(
    name: str,
    dataset: str,
    folder: Path | None,
    seed: int,
    file: Path | None,
    keywords: dict[str, Any],
) -> dict[str, float]:
    program = PROGRAMS[name]
    X, labels = data.load(dataset, folder)
    if program.warm_up_rows:
        program.create(seed, **keywords).fit_transform(X[: program.warm_up_rows])
    model = program.create(seed, **keywords)
    signal.signal(signal.SIGALRM, _time_is_up)
    signal.alarm(program.most_seconds)
    try:
        Z, seconds = timed(model.fit_transform, X)
    except TimeoutError:
        return {"seconds": program.most_seconds, "unfinished": 1}
    signal.alarm(0)
    peak = peak_megabytes()
    if file is not None:
        with atomic_write(file) as out:
            np.save(out, np.asarray(Z))
    scores = nembed.quality(X, Z, labels, metric=keywords.get("metric", "euclidean"))
    return {"seconds": seconds, "peak MB": peak, **scores}


def _time_is_up(*_: object) -> None:
    raise TimeoutError
