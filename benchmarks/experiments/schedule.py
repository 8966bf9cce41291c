"""The accuracy schedule against fixed accuracies, and the noise model ⟨ΔE⟩ = ½σ² tr ∇²E."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import nembed
from benchmarks.bench import Bench
from benchmarks.curves import affinities_of, curve, report
from nembed._utils.types import Array

_RANGES = {"barnes_hut": ("θ", 2, 0.1), "fgt": ("p", 1, 10)}
_NOISE_PAIRS = 10


def run(bench: Bench) -> None:
    dataset, steps = bench.size(("digits", 20), ("mnist-60000", 100))
    with bench.panels(5, columns=2) as panels:
        for row, (method, (symbol, low, high)) in enumerate(_RANGES.items()):
            settings = {
                f"{symbol} = {low}": low,
                f"{symbol} = {high}": high,
                f"{symbol} from {low} to {high}": nembed.Schedule(low, high, steps),
            }
            curves = {
                name: bench.measure(
                    name,
                    curve,
                    dataset,
                    bench.data,
                    method=method,
                    accuracy=accuracy,
                    optimizer="lbfgs",
                    max_iter=steps + steps // 5,
                )
                for name, accuracy in settings.items()
            }
            report(bench, curves, panels[2 * row : 2 * row + 2])

        rows = bench.measure("noise", _noise, bench.size("digits-300", "mnist-1500"), bench.data)
        bench.table(rows)
        for name, style in (("predicted", "-"), ("measured", "o")):
            panels[4].loglog(
                [row["σ"] for row in rows], [row[name] for row in rows], style, label=name
            )
        panels[4].set(xlabel="σ", ylabel="⟨ΔE⟩ at a minimum")
        panels[4].legend()


def _noise(dataset: str, folder: Path | None) -> list[dict[str, Any]]:
    model = nembed.ElasticEmbedding(random_state=0).fit(affinities_of(dataset, folder))
    W, Z = (
        model.affinities_.matrix.toarray().astype(np.float64),
        model.embedding_.astype(np.float64),
    )

    def energy(points: Array) -> float:
        squared = cdist(points, points, "sqeuclidean")
        return float((W * squared).sum() + model.repulsion_ * np.exp(-squared).sum())

    squared, dimension = cdist(Z, Z, "sqeuclidean"), Z.shape[1]
    curvatures = (8 * squared - 4 * dimension) * np.exp(-squared)
    trace = 4 * dimension * W.sum() + model.repulsion_ * (curvatures.sum() - np.trace(curvatures))
    noises = np.random.default_rng(0).normal(size=(_NOISE_PAIRS, *Z.shape))
    return [
        {
            "σ": sigma,
            "predicted": sigma**2 * trace / 2,
            # Each draw with its opposite, which cancels the terms of odd order.
            "measured": np.mean([energy(Z + sigma * noise) for noise in [*noises, *-noises]])
            - energy(Z),
        }
        for sigma in (0.001, 0.01, 0.1, 1.0)
    ]
