"""The course of the published objective under different settings, from one start."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import nembed
from benchmarks import data
from benchmarks.bench import Bench


@cache
def affinities_of(dataset: str, folder: Path | None) -> nembed.Affinities:
    return nembed.Affinities.from_data(data.load(dataset, folder)[0], random_state=0)


def curve(dataset: str, folder: Path | None, **keywords: Any) -> dict[str, Any]:
    """Each iterate is scored afterwards by precise sums, since a rough method misjudges itself."""
    affinities = affinities_of(dataset, folder)
    steps: list[Any] = []
    model = nembed.ElasticEmbedding(tol=0, random_state=0, callback=steps.append, **keywords).fit(
        affinities
    )
    edges = affinities.matrix.tocoo()
    # About forty scores draw a smooth line.
    scored = sorted({*range(0, len(steps), 1 + len(steps) // 40), len(steps) - 1})
    objectives = []
    for Z in (steps[index].embedding for index in scored):
        pull = edges.data @ np.square(Z[edges.row] - Z[edges.col], dtype=np.float64).sum(axis=1)
        objectives.append(pull + model.repulsion_ * nembed.nbody.sums(Z, tol=1e-6)[0].sum())
    return {
        "iteration": np.add(scored, 1),
        "seconds": model.history_["seconds"][scored],
        "objective": objectives,
    }


def report(bench: Bench, curves: dict[str, dict[str, Any]], panels: list[Any]) -> None:
    """A table, and the objective against iterations and against time."""
    best = min(min(each["objective"]) for each in curves.values())
    rows = []
    for name, each in curves.items():
        near = np.flatnonzero(np.array(each["objective"]) < 1.01 * best)
        rows.append(
            {
                "setting": name,
                "iterations": each["iteration"][-1],
                "seconds": each["seconds"][-1],
                "objective": each["objective"][-1],
                "seconds to within 1% of the best": each["seconds"][near[0]]
                if len(near)
                else "never",
            }
        )
        for ax, axis in zip(panels, ("iteration", "seconds"), strict=True):
            ax.loglog(each[axis], each["objective"], label=name)
            ax.set(xlabel=axis, ylabel="objective")
            ax.tick_params(axis="x", which="minor", labelbottom=False)
    panels[0].legend()
    bench.table(rows)
