"""What an experiment works with: stored measurements, tables, targets and plots."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from benchmarks.machine import describe_machine
from nembed._utils.files import atomic_write

T = TypeVar("T")


class Skipped(Exception):
    """A peer or a data set is missing."""


class Bench:
    def __init__(self, name: str, out: Path, data: Path | None, quick: bool, fresh: bool) -> None:
        self.data = data
        self.quick = quick
        self.missed = 0
        self._stem = out / f"{name}{'-quick' if quick else ''}"
        self._report: list[str] = []
        out.mkdir(parents=True, exist_ok=True)
        self._stored: dict[str, Any] = {"machine": describe_machine(), "results": {}}
        if not fresh and self.file(".json").exists():
            earlier = json.loads(self.file(".json").read_text())
            # Figures of another machine or version do not belong in one table with ours.
            if earlier["machine"] == self._stored["machine"]:
                self._stored = earlier
        self.say(f"## {name}")

    def file(self, ending: str) -> Path:
        return Path(f"{self._stem}{ending}")

    def size(self, quick: T, full: T) -> T:
        return quick if self.quick else full

    def measure(self, key: str, work: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """What work(...) returns, as JSON; kept on disk, so that an interrupted run resumes."""
        results = self._stored["results"]
        if key not in results:
            print(f"{self._stem.name}: {key} …", file=sys.stderr, flush=True)
            results[key] = json.loads(
                json.dumps(work(*arguments, **keywords), default=lambda array: array.tolist())
            )
            with atomic_write(self.file(".json")) as file:
                file.write(json.dumps(self._stored, indent=1).encode())
        return results[key]

    def say(self, text: str) -> None:
        print(text, end="\n\n", flush=True)
        self._report.append(text)
        with atomic_write(self.file(".md")) as file:
            file.write(("\n\n".join(self._report) + "\n").encode())

    def table(self, rows: Sequence[dict[str, Any]]) -> None:
        names = list(dict.fromkeys(name for row in rows for name in row))
        lines = [
            names,
            ["---"] * len(names),
            *([_cell(row.get(name, "")) for name in names] for row in rows),
        ]
        self.say("\n".join(f"| {' | '.join(line)} |" for line in lines))

    def target(self, name: str, value: float, least: float = -np.inf, most: float = np.inf) -> None:
        """Targets hold at the full size only."""
        if self.quick:
            return
        met = least <= value <= most
        self.missed += not met
        bound = f"at least {_cell(least)}" if most == np.inf else f"at most {_cell(most)}"
        self.say(f"- {'met' if met else 'MISSED'}: {name} is {_cell(value)}; the target is {bound}")

    @contextmanager
    def panels(self, count: int, columns: int = 3, side: float = 5) -> Iterator[list[Any]]:
        columns = max(1, min(count, columns))
        rows = max(1, -(-count // columns))
        figure = Figure(figsize=(side * columns, side * rows), layout="constrained")
        yield [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        with atomic_write(self.file(".png")) as file:
            figure.savefig(file, format="png", dpi=110)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def timed(work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def median_seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """Repeats quick work until `budget` seconds are spent."""
    times = [timed(work)[1]]
    while sum(times) < budget:
        times.append(timed(work)[1])
    return float(np.median(times))
