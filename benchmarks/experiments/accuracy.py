"""Error and speed-up against θ, p and the grid's tolerance, on a fitted elastic embedding."""

from collections.abc import Sequence
from typing import Any

from benchmarks.bench import Bench
from benchmarks.fields import elastic_map, time_and_error
from nembed.nbody._accuracy import method_at
from nembed.nbody._method import Method
from nembed.nbody._pairwise import BarnesHut

_EQUAL_ERROR = 1e-3
_SETTINGS: dict[str, Sequence[float]] = {
    "exact": [0],
    "barnes_hut": [2, 1, 0.7, 0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.17, 0.15, 0.12, 0.1, 0.05],
    "fgt": range(1, 11),
    "grid": [1e-1, 2e-2, 1e-2, 5e-3, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6],
}
# The tree is tuned in its reach too, so that it is a fair rival.
_REACHES = (2.6, 3.0)


def run(bench: Bench) -> None:
    dataset = bench.size("digits", "mnist-60000")

    def measure(name: str, setting: str, method: Method) -> dict[str, Any]:
        figures = bench.measure(
            f"{name} {setting}", lambda: time_and_error(method, elastic_map(dataset, bench.data))
        )
        return {"method": name, "setting": setting, **figures}

    rows = [
        measure(name, f"{value:g}", method_at(name, value, 2))
        for name, values in _SETTINGS.items()
        for value in values
    ]
    tuned = [
        measure("barnes_hut", f"{theta:g}, reach {reach}", BarnesHut(theta, reach))
        for theta in (0.14, 0.13, 0.12, 0.11)
        for reach in _REACHES
    ]
    for row in rows + tuned:
        row["speed-up"] = rows[0]["ms"] / row["ms"]
    bench.table(rows)

    passing = sorted(
        (row for row in rows + tuned if row["error"] <= _EQUAL_ERROR), key=lambda row: -row["ms"]
    )
    best = {row["method"]: row for row in passing}
    bench.say(f"The fastest setting of each method with an error of at most {_EQUAL_ERROR}:")
    bench.table(list(best.values()))
    bench.target("fgt's speed over exact's", best["fgt"]["speed-up"], 100)
    bench.target("grid's speed over barnes_hut's", best["barnes_hut"]["ms"] / best["grid"]["ms"], 5)

    with bench.panels(1) as (ax,):
        for name in list(_SETTINGS)[1:]:
            ax.loglog(
                *zip(
                    *[(row["error"], row["speed-up"]) for row in rows if row["method"] == name],
                    strict=True,
                ),
                "o-",
                label=name,
            )
        ax.set(xlabel="relative error", ylabel="speed-up over all pairs")
        ax.legend()
