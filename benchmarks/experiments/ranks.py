"""Fits under MPI: quality, speed, each rank's memory, and the bytes that they exchange."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.bench import Bench, Skipped
from benchmarks.machine import in_own_process

_MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")


def run(bench: Bench) -> None:
    if _MPIEXEC is None or importlib.util.find_spec("mpi4py") is None:
        raise Skipped("mpiexec or mpi4py is not installed.")
    small, large = bench.size(("digits", None), ("mnist", "infinite-1020000"))
    file = bench.file("-rows.npy")

    def measure(dataset: str, by_class: bool, counts: list[int], repeats: int) -> dict[int, Any]:
        def job(ranks: int) -> Any:
            if not file.exists():
                in_own_process(_write_rows, file, dataset, bench.data, by_class)
            return _job(ranks, file, repeats)

        file.unlink(missing_ok=True)
        name = f"{dataset}{', by class' if by_class else ''}"
        results = {ranks: bench.measure(f"{name}, {ranks} ranks", job, ranks) for ranks in counts}
        file.unlink(missing_ok=True)
        bench.table(
            [
                {name: f"{ranks} ranks" if ranks else "no MPI", **each}
                for ranks, each in results.items()
            ]
        )
        return results

    for by_class in bench.size([False], [False, True]):
        results = measure(small, by_class, bench.size([2], [0, 1, 2, 4]), bench.size(1, 5))
        for ranks in bench.size([], [2, 4]):
            bench.target(
                f"recall on {ranks} ranks over one process's",
                results[ranks]["recall"] / results[0]["recall"],
                0.97,
            )
        if not bench.quick and not by_class:
            bench.target(
                "the speed of two ranks over one's",
                results[1]["seconds"] / results[2]["seconds"],
                1.5,
            )
    if large is not None:
        results = measure(large, False, [0, 4, 8], 1)
        bench.target(
            "a rank's peak over one process's",
            results[4]["peak MB"] / results[0]["peak MB"],
            most=0.45,
        )


def _write_rows(file: Path, dataset: str, folder: Path | None, by_class: bool) -> None:
    X, labels = data.load(dataset, folder)
    assert labels is not None
    np.save(file, X[np.argsort(labels, kind="stable")] if by_class else X)


def _job(ranks: int, file: Path, repeats: int) -> Any:
    launcher = [str(_MPIEXEC), "-n", str(ranks)] if ranks else []
    command = [sys.executable, "-m", "benchmarks.rank_job", str(file), str(ranks), str(repeats)]
    return json.loads(subprocess.check_output([*launcher, *command], stdin=subprocess.DEVNULL))
